// Turns line breaks and indentation into tokens.
//
// Where lines and blocks end depends on the text alone, never on what the parser expects. So it is the same
// during error recovery, and a broken line cannot move the blocks around it. Each token either consumes
// text or moves the state one step towards the next line, so no input makes the scanner loop.

#include <stddef.h>
#include <string.h>

#include "tree_sitter/alloc.h"
#include "tree_sitter/parser.h"

// The first three are empty and stand at the end of a line, so no node covers the blank lines after it.
// GAP then passes over the line breaks and the indentation.
enum Token { LINE_END, INDENT, DEDENT, GAP, NOT };

// Touba stops at 63 levels. A line deeper than this limit stays in the innermost block.
enum { MAX_DEPTH = 255, TAB_WIDTH = 4 };

typedef struct {
  bool is_in_line;
  // How often the last line's end was given again. Counting makes sure that this stops.
  uint8_t repeats;
  uint16_t depth;
  // The indentation of the next line of code. Kept so that a run of comments is read ahead only once.
  uint16_t upcoming;
  // The indentation of each open block, outermost first.
  uint16_t widths[MAX_DEPTH];
} Scanner;

_Static_assert(sizeof(Scanner) <= TREE_SITTER_SERIALIZATION_BUFFER_SIZE, "The state must fit the buffer.");

static uint16_t width_at(const Scanner *scanner, unsigned depth) {
  return depth ? scanner->widths[depth - 1] : 0;
}

static bool is_blank(int32_t character) {
  return character == ' ' || character == '\t' || character == '\r';
}

static bool at_line_end(const TSLexer *lexer) {
  return lexer->lookahead == '\n' || lexer->eof(lexer);
}

static bool found(TSLexer *lexer, enum Token token) {
  lexer->result_symbol = token;
  return true;
}

// Moves to the next character that is not white, and returns the width of the blanks just before it.
static uint16_t skip_white(TSLexer *lexer) {
  uint16_t width = 0;
  for (; is_blank(lexer->lookahead) || lexer->lookahead == '\n'; lexer->advance(lexer, true)) {
    if (lexer->lookahead == '\n' || lexer->lookahead == '\r') {
      width = 0;
    } else if (width <= UINT16_MAX - TAB_WIDTH) {
      width += lexer->lookahead == '\t' ? TAB_WIDTH - width % TAB_WIDTH : 1;
    }
  }
  return width;
}

static uint16_t width_of_next_code(TSLexer *lexer) {
  uint16_t width = skip_white(lexer);
  while (lexer->lookahead == '#') {
    while (!at_line_end(lexer)) lexer->advance(lexer, true);
    width = skip_white(lexer);
  }
  return lexer->eof(lexer) ? 0 : width;
}

// `not` is the operator only before a space or a tab. Elsewhere it is a name.
static bool scan_not(TSLexer *lexer) {
  for (const char *letter = "not"; *letter; letter++) {
    if (lexer->lookahead != *letter) return false;
    lexer->advance(lexer, false);
  }
  lexer->mark_end(lexer);
  return (lexer->lookahead == ' ' || lexer->lookahead == '\t') && found(lexer, NOT);
}

static bool scan_in_line(Scanner *scanner, TSLexer *lexer, const bool *valid) {
  while (is_blank(lexer->lookahead)) lexer->advance(lexer, true);
  if (!at_line_end(lexer)) return valid[NOT] && scan_not(lexer);
  scanner->is_in_line = false;
  scanner->repeats = 0;
  scanner->upcoming = width_of_next_code(lexer);
  return found(lexer, LINE_END);
}

static bool scan_between_lines(Scanner *scanner, TSLexer *lexer, const bool *valid) {
  // A parser that is between lines can open or close a block. This one spent the line's end on a bracket.
  if (!valid[INDENT] && !valid[DEDENT] && scanner->repeats < UINT8_MAX) {
    scanner->repeats++;
    return found(lexer, LINE_END);
  }

  uint16_t current = width_at(scanner, scanner->depth);
  if (scanner->upcoming > current && scanner->depth < MAX_DEPTH) {
    scanner->widths[scanner->depth++] = scanner->upcoming;
    return found(lexer, INDENT);
  }

  bool has_white = is_blank(lexer->lookahead) || lexer->lookahead == '\n';
  uint16_t width = skip_white(lexer);
  bool at_comment = lexer->lookahead == '#';
  if (at_comment && !has_white) return false;

  // A line between two levels stays in the inner block, and so does a last comment that is indented like it.
  bool closes = scanner->depth && scanner->upcoming <= width_at(scanner, scanner->depth - 1);
  if (closes && !(at_comment && width >= current)) {
    scanner->depth--;
    return found(lexer, DEDENT);
  }

  if (lexer->eof(lexer) && !has_white) return false;
  scanner->is_in_line = !at_comment && !lexer->eof(lexer);
  lexer->mark_end(lexer);
  return found(lexer, GAP);
}

bool tree_sitter_touba_external_scanner_scan(void *payload, TSLexer *lexer, const bool *valid) {
  Scanner *scanner = payload;
  lexer->mark_end(lexer);
  return (scanner->is_in_line ? scan_in_line : scan_between_lines)(scanner, lexer, valid);
}

unsigned tree_sitter_touba_external_scanner_serialize(void *payload, char *buffer) {
  const Scanner *scanner = payload;
  unsigned length = offsetof(Scanner, widths) + scanner->depth * sizeof *scanner->widths;
  memcpy(buffer, scanner, length);
  return length;
}

void tree_sitter_touba_external_scanner_deserialize(void *payload, const char *buffer, unsigned length) {
  // An empty buffer stands for the start of a file.
  memset(payload, 0, offsetof(Scanner, widths));
  if (length && length <= sizeof(Scanner)) memcpy(payload, buffer, length);
}

void *tree_sitter_touba_external_scanner_create(void) { return ts_calloc(1, sizeof(Scanner)); }

void tree_sitter_touba_external_scanner_destroy(void *payload) { ts_free(payload); }
