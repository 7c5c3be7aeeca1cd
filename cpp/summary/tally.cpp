#include "summary/tally.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace pozzolan {
namespace {

/// A window keeps about this many values of a chunk of draws.
constexpr std::size_t kFirstRoom = 128;

/// Shows `visit` every number of a tally, a vector's size before its items.
void each_number(auto& tally, auto visit, auto visit_size) {
  const auto visit_all = [&](auto&... ranges) { (std::ranges::for_each(ranges, visit), ...); };
  visit(tally.reference.shift), visit(tally.reference.scale), visit(tally.reference.below),
      visit(tally.reference.above), visit(tally.trimmed), visit(tally.draws);
  visit_size(tally.flags), visit_size(tally.windows);
  visit_all(tally.sums.deviations.of, tally.sums.squares.of, tally.sums.hits.of, tally.flags);
  for (auto& window : tally.windows) {
    visit(window.low), visit(window.high), visit_size(window.values), visit_size(window.replicates);
    visit_all(window.under.of, window.at_low.of, window.at_high.of, window.values, window.replicates);
  }
}

}  // namespace

void Window::add(double value, std::size_t replicate, double count) {
  if (low < value && value < high) {
    if (values.empty()) values.reserve(kFirstRoom), replicates.reserve(kFirstRoom);
    values.push_back(value);
    replicates.push_back(static_cast<std::uint8_t>(replicate));
  } else {
    (value < low ? under : value == low ? at_low : at_high).of[replicate] += count;
  }
}

void Window::add(std::span<const double> draws) {
  constexpr std::size_t kBatch = 1024;
  std::uint32_t places[kBatch + 1];
  for (std::size_t first = 0; first < draws.size(); first += kBatch) {
    const std::size_t count = std::min(kBatch, draws.size() - first);
    const std::size_t found = POZZOLAN_ACTIVE(sift)(&draws[first], count, low, high, under, places);
    for (std::uint32_t place : std::span(places, found)) add(draws[first + place], place % kReplicates);
  }
}

void Window::share_out(std::span<Window> parts) const {
  // A value is counted under only the first part above it; the running sum takes it on to the rest.
  const auto place = [&](double value, std::size_t replicate, double count) {
    auto part = std::ranges::lower_bound(parts, value, {}, &Window::high);
    for (; part != parts.end() && part->low <= value; ++part) part->add(value, replicate, count);
    if (part != parts.end()) part->under.of[replicate] += count;
  };
  // Most values lie beyond all the parts. No branch could predict which, so those are told without one.
  const double lowest = parts.front().low, highest = parts.back().high;
  std::vector<std::size_t> among(values.size());
  std::size_t found = 0, before[kReplicates] = {};
  for (std::size_t i = 0; i < values.size(); ++i) {
    before[replicates[i]] += values[i] < lowest;
    among[found] = i;
    found += int{lowest <= values[i]} & int{values[i] <= highest};
  }
  for (std::size_t i : std::span(among).first(found)) place(values[i], replicates[i], 1);
  PerReplicate so_far = under;
  for (std::size_t r = 0; r < kReplicates; ++r) {
    place(low, r, at_low.of[r]);
    place(high, r, at_high.of[r]);
    so_far.of[r] += static_cast<double>(before[r]);
  }
  for (Window& part : parts) so_far += part.under, part.under = so_far;
}

void Tally::add(const double* const* outputs, std::size_t count) {
  draws += static_cast<double>(count);
  POZZOLAN_ACTIVE(add_to_sums)(outputs[0], outputs[trimmed ? 1 + flags.size() : 0], count, reference, sums);
  for (std::size_t k = 0; k < flags.size(); ++k)
    flags[k] += POZZOLAN_ACTIVE(count_true)(outputs[k + 1], count);
  for (Window& window : windows) window.add({outputs[0], count});
}

void Tally::merge(const Tally& other) {
  if (other.flags.size() != flags.size() || other.windows.size() != windows.size()) {
    throw std::invalid_argument("These tallies are of different runs.");
  }
  draws += other.draws;
  sums.deviations += other.sums.deviations;
  sums.squares += other.sums.squares;
  sums.hits += other.sums.hits;
  for (std::size_t k = 0; k < flags.size(); ++k) flags[k] += other.flags[k];
  for (std::size_t k = 0; k < windows.size(); ++k) {
    Window& window = windows[k];
    const Window& more = other.windows[k];
    window.under += more.under;
    window.at_low += more.at_low;
    window.at_high += more.at_high;
    window.values.insert(window.values.end(), more.values.begin(), more.values.end());
    window.replicates.insert(window.replicates.end(), more.replicates.begin(), more.replicates.end());
  }
}

Tally Tally::blank() const {
  Tally empty{.reference = reference, .trimmed = trimmed, .flags = std::vector<double>(flags.size())};
  for (const Window& window : windows) empty.windows.push_back({window.low, window.high});
  return empty;
}

std::vector<double> Tally::packed() const {
  std::vector<double> numbers;
  const auto put = [&](auto number) { numbers.push_back(static_cast<double>(number)); };
  each_number(*this, put, [&](const auto& items) { put(items.size()); });
  return numbers;
}

Tally Tally::unpacked(std::span<const double> numbers) {
  const auto take = [&] {
    if (numbers.empty()) throw std::invalid_argument("A packed tally is cut short.");
    return std::exchange(numbers, numbers.subspan(1)).front();
  };
  Tally tally;
  each_number(
      tally, [&]<class Number>(Number& number) { number = static_cast<Number>(take()); },
      [&](auto& items) { items.resize(static_cast<std::size_t>(take())); });
  return tally;
}

}  // namespace pozzolan
