#include "trainer/run/trace.hpp"

#include <nlohmann/json.hpp>

namespace heddle {

NLOHMANN_JSON_SERIALIZE_ENUM(Activity, {{Activity::compute, "compute"},
                                        {Activity::tensor, "tensor wait"},
                                        {Activity::pipeline, "pipeline wait"},
                                        {Activity::data, "data wait"},
                                        {Activity::input, "input wait"}})

Trace::Trace(const World& world, Layout layout, Timeline& timeline, const TraceSettings& settings)
    : world_(world), layout_(layout), timeline_(timeline), file_(settings.file) {
  world_.on_leader([&] { make_writable_folder(fs::absolute(file_).parent_path()); });
  world_.everyone().barrier();
  began_ = host_seconds();
  timeline_.record(settings.kernels);
}

std::string Trace::own_events() {
  using Json = nlohmann::ordered_json;
  const int rank = world_.everyone().rank();
  const auto [replica, stage, tensor_rank] = layout_.coordinates(rank);
  const auto event = [&](const char* name, const char* phase, const Json& more) {
    Json all = {{"name", name}, {"ph", phase}, {"pid", rank + 1}, {"tid", rank + 1}};
    all.update(more);
    return all.dump();
  };
  const auto microseconds = [&](double time) { return std::llround((time - began_) * 1e6); };

  const std::string title =
      fmt::format("rank {}: replica {}, stage {}, tensor rank {}", rank, replica, stage, tensor_rank);
  std::string text = event("process_name", "M", {{"args", {{"name", title}}}});
  std::vector<Timeline::Span> spans = timeline_.take_spans();
  // They come as they end, and a viewer wants the outer of two that begin together first.
  std::ranges::reverse(spans);
  std::ranges::stable_sort(spans, {}, [&](const Timeline::Span& span) { return microseconds(span.begin); });
  for (const auto& [label, begin, end] : spans) {
    Json more = {{"cat", label.activity},
                 {"ts", microseconds(begin)},
                 {"dur", microseconds(end) - microseconds(begin)}};
    if (label.number >= 0) more["args"] = {{"number", label.number}};
    if (label.sizes[0] > 0) more["args"] = {{"sizes", label.sizes}};
    text += ",\n" + event(label.name, "X", more);
  }
  return text;
}

void Trace::write() {
  std::optional<StagedFile> staged;
  std::optional<File> file;
  std::string failure;
  // A trace that cannot be written must not end the run, nor leave the other ranks waiting.
  const auto attempt = [&](const std::function<void()>& work) {
    try {
      if (world_.leads() && failure.empty()) work();
    } catch (const std::exception& error) {
      warn("the trace is not written: {}", failure = error.what());
    }
  };
  attempt([&] { file.emplace(staged.emplace(file_).path(), File::Mode::create); });
  std::string_view before = opening;
  world_.everyone().gather_to_root(own_events(), [&](const std::string& events) {
    attempt([&] { file->write(std::string(std::exchange(before, ",\n")) + events); });
  });
  attempt([&] {
    file->write("\n]}\n");
    file->close();
    staged->publish();
    note("wrote {}; ui.perfetto.dev opens it", file_.string());
  });
}

}  // namespace heddle
