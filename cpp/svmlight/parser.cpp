#include "svmlight/parser.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "svmlight/characters.hpp"

namespace swiftmargin::svmlight {
namespace {

/// Grows `array` by the size of `appended`, and returns its previous size.
template <class T>
Index extend_array(GrowingArray<T>& array, const GrowingArray<T>& appended) {
  const Index start = array.size();
  array.resize(start + appended.size());
  return start;
}

void copy_shifted(const GrowingArray<Index>& ends, Index shift, Index* destination) {
  std::ranges::transform(ends.span(), destination, [shift](Index end) { return end + shift; });
}

}  // namespace

std::optional<std::string> Parser::feed(std::string_view text, const Executor& executor) {
  if (!text.empty() && !is_line_break(text.back())) {
    throw std::invalid_argument("text must end with a line break.");
  }
  if (options_.allow_header && !header_ && statistics_.n_rows == 0) {
    const Preamble preamble = parse_preamble(text);
    text.remove_prefix(preamble.n_bytes);
    statistics_.n_lines += preamble.n_lines;
    header_ = preamble.header;
  }
  const Index n_chunks = split_into_chunks(text);
  if (n_chunks == 0) return {};
  executor.run(n_chunks, [&](Index task) {
    Chunk& chunk = chunks_[task];
    chunk.result = parse_lines(chunk.text, options_.grammar, chunk.rows);
  });
  for (Chunk& chunk : std::span(chunks_).first(n_chunks)) {
    statistics_ += chunk.result.statistics;
    if (chunk.result.error) return format_error(*chunk.result.error);
    reserve_output(chunk);
  }
  // Adjacent chunks go to one thread, so that threads do not contend for the same page fault.
  const Index n_groups = std::min<Index>(n_chunks, executor.n_threads());
  executor.run(n_groups, [&](Index group) {
    for (Index task = n_chunks * group / n_groups; task < n_chunks * (group + 1) / n_groups;
         ++task) {
      copy_to_output(chunks_[task]);
    }
  });
  return {};
}

ParsedRows Parser::take_rows() {
  rows_.values.shrink_to_fit();
  rows_.indices.shrink_to_fit();
  rows_.labels.shrink_to_fit();
  return std::exchange(rows_, {});
}

Index Parser::split_into_chunks(std::string_view text) {
  Index count = 0;
  for (; !text.empty(); ++count) {
    const char* const last = text.data() + std::min(options_.chunk_bytes, std::ssize(text)) - 1;
    if (count == std::ssize(chunks_)) chunks_.emplace_back();
    chunks_[count].text =
        text.substr(0, find_next_line(last, text.data() + text.size()) - text.data());
    text.remove_prefix(chunks_[count].text.size());
  }
  return count;
}

void Parser::reserve_output(Chunk& chunk) {
  chunk.first_entry = extend_array(rows_.values, chunk.rows.values);
  chunk.first_label = extend_array(rows_.labels, chunk.rows.labels);
  chunk.first_row = extend_array(rows_.row_ends, chunk.rows.row_ends);
  extend_array(rows_.indices, chunk.rows.indices);
  extend_array(rows_.label_ends, chunk.rows.label_ends);
}

void Parser::copy_to_output(const Chunk& chunk) {
  std::ranges::copy(chunk.rows.values.span(), rows_.values.data() + chunk.first_entry);
  std::ranges::copy(chunk.rows.indices.span(), rows_.indices.data() + chunk.first_entry);
  std::ranges::copy(chunk.rows.labels.span(), rows_.labels.data() + chunk.first_label);
  copy_shifted(chunk.rows.row_ends, chunk.first_entry, rows_.row_ends.data() + chunk.first_row);
  copy_shifted(chunk.rows.label_ends, chunk.first_label, rows_.label_ends.data() + chunk.first_row);
}

}  // namespace swiftmargin::svmlight
