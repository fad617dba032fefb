#include "parallel/pipeline/simulator.hpp"

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

struct Player {
  std::vector<std::span<const Action>> turns;
  size_t next_turn = 0;
  Schedule open;  ///< transfers that have started and found no partner yet
  double turn_began = 0;
  double clock = 0;
};

/// Completes the oldest message from one stage to its neighbour, if both ends have started it.
bool deliver(std::span<Player> players, int from, int to) {
  Player& sender = players[from];
  Player& receiver = players[to];
  const auto sent =
      std::ranges::find_if(sender.open, [&](Action a) { return a.sends() && a.peer(from) == to; });
  const auto awaited =
      std::ranges::find_if(receiver.open, [&](Action a) { return !a.sends() && a.peer(to) == from; });
  if (sent == sender.open.end() || awaited == receiver.open.end()) return false;
  if (sent->micro_batch != awaited->micro_batch) {
    throw Error("stage {} sends micro-batch {} where stage {} expects {}", from, sent->micro_batch, to,
                awaited->micro_batch);
  }
  sender.open.erase(sent);
  receiver.open.erase(awaited);
  sender.clock = std::max(sender.clock, receiver.turn_began);
  receiver.clock = std::max(receiver.clock, sender.turn_began);
  return true;
}

}  // namespace

double simulate(std::span<const Schedule> schedules, const std::function<double(int, Action)>& duration) {
  std::vector<Player> players;
  for (const Schedule& schedule : schedules) players.push_back({turns(schedule)});
  const int stages = static_cast<int>(players.size());

  for (bool moved = true; moved;) {
    moved = false;
    for (int stage = 0; stage < stages; ++stage) {
      Player& player = players[stage];
      while (player.open.empty() && player.next_turn < player.turns.size()) {
        const std::span<const Action> turn = player.turns[player.next_turn++];
        player.turn_began = player.clock;
        if (turn.front().computes()) {
          player.clock += duration(stage, turn.front());
        } else {
          player.open.assign(turn.begin(), turn.end());
        }
        moved = true;
      }
      if (stage > 0 && (deliver(players, stage - 1, stage) || deliver(players, stage, stage - 1))) {
        moved = true;
      }
    }
  }

  const auto stuck = std::ranges::find_if(players, [](const Player& player) { return !player.open.empty(); });
  if (stuck != players.end()) {
    throw Error("deadlock: stage {} waits for ever on micro-batch {}", stuck - players.begin(),
                stuck->open.front().micro_batch);
  }
  return std::ranges::max_element(players, {}, &Player::clock)->clock;
}

}  // namespace heddle
