// The grammar takes more than the language does: spacing is free, a block may be empty, a bracket may stay
// open, and any clause may stand in any block. So text that is being typed keeps its shape, and the server
// reports the mistake.

const declarations = require('./grammar/declarations.js');
const clauses = require('./grammar/clauses.js');
const statements = require('./grammar/statements.js');
const expressions = require('./grammar/expressions.js');
const { indented } = require('./grammar/shapes.js');

module.exports = grammar({
  name: 'touba',

  // In the order of `enum Token` in src/scanner.c.
  externals: $ => [$._line_end, $._indent, $._dedent, $._gap, $._not],

  // A line break is no blank: nothing continues on the next line, so neither does an error.
  extras: $ => [/[ \t\r]/, $._gap, $.comment],

  // This makes each word a keyword only where the grammar could take it, as in Touba.
  word: $ => $.identifier,

  supertypes: $ => [$.declaration, $.clause, $.statement, $.expression, $.type],

  rules: {
    // Here and in every block, a bare `_line_end` is where the parser resumes after a broken line.
    source_file: $ => repeat(choice(
      $.module_header,
      $.import,
      $.run_limits,
      $.declaration,
      $.stray_block,
      $._line_end,
    )),

    block: $ => indented($, choice($._line, $.stray_block)),

    // What is indented under a broken line. No valid program has one.
    stray_block: $ => indented($, choice($._line, $.field, $.member, $.limit, $.stray_block)),

    // An `else` stands alone when its `if` is broken.
    _line: $ => choice($.clause, $.statement, $.else_if_clause, $.else_clause),

    ...declarations,
    ...clauses,
    ...statements,
    ...expressions,

    identifier: _ => /[a-z_][A-Za-z0-9_]*/,
    upper_identifier: _ => /[A-Z][A-Za-z0-9_]*/,
    comment: _ => /#[^\r\n]*/,
  },
});
