/// Chooses the attention kernel. Each span's own lengths decide, whatever else is in the batch.

namespace heddle::HWY_NAMESPACE {

/// The backward if there is a `gradient`, else the forward.
template <class T>
void attention(const Attention& op, const AttentionGradient* gradient, ThreadMemory& memory) {
  if (gradient == nullptr && is_decoding_step(op)) return cached_attention<T>(op, memory);
  for (const bool flash : {false, true}) {
    AttentionGradient some = gradient != nullptr ? *gradient : AttentionGradient{op};
    AttentionMask& mask = some.forward.mask;
    std::vector<Span> spans;
    for (const Span& span : op.mask.spans) {
      if (suits_flash_attention(op, span) == flash) spans.push_back(span);
    }
    if (spans.empty()) continue;
    mask.spans = spans;
    mask.measure(spans);
    if (!flash) {
      short_sequence_attention<T>(some.forward, gradient != nullptr ? &some : nullptr, memory);
    } else {
      gradient != nullptr ? flash_attention_gradient<T>(some, memory)
                          : flash_attention<T>(some.forward, memory);
    }
  }
}

}  // namespace heddle::HWY_NAMESPACE
