#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "parallel/executor.hpp"
#include "svmlight/line_parser.hpp"

namespace swiftmargin::svmlight {

struct ParserOptions {
  GrammarOptions grammar;
  /// False when the text starts in the middle of a file.
  bool allow_header = true;
  /// The text per task: small enough that its rows are still in cache when they are copied.
  Index chunk_bytes = Index{128} * 1024;
};

/// The parallel, incremental parser of one svmlight file.
///
/// Each call to `feed` splits its text into chunks. Threads parse the chunks into small reusable
/// arrays, then copy those to the output. Peak memory is the output plus a few times the text.
class Parser {
 public:
  explicit Parser(const ParserOptions& options) : options_(options) {}

  /// Appends the rows of `text`, which must be empty or end with a whole line break.
  /// Returns the message of the first error, which is in line `statistics().n_lines + 1`. The
  /// parser must not be used after an error or an exception.
  [[nodiscard]] std::optional<std::string> feed(std::string_view text, const Executor& executor);

  /// Moves out the rows appended since the last call. `statistics()` is not reset.
  [[nodiscard]] ParsedRows take_rows();

  [[nodiscard]] const ParseStatistics& statistics() const { return statistics_; }
  [[nodiscard]] const std::optional<CountHeader>& header() const { return header_; }

 private:
  struct Chunk {
    std::string_view text;
    ParsedRows rows;
    ParseResult result;
    /// Offsets in the output arrays.
    Index first_entry = 0;
    Index first_label = 0;
    Index first_row = 0;
  };

  /// Returns the number of chunks.
  Index split_into_chunks(std::string_view text);
  void reserve_output(Chunk& chunk);
  void copy_to_output(const Chunk& chunk);

  ParserOptions options_;
  std::optional<CountHeader> header_;
  ParseStatistics statistics_;
  ParsedRows rows_;
  std::vector<Chunk> chunks_;
};

}  // namespace swiftmargin::svmlight
