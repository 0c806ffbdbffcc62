// Values, which never leave their line.

const { commaSeparated, closer, enclosed } = require('./shapes.js');

// Loosest first.
const OPERATORS = [['or'], ['and'], ['==', '!=', '<', '<=', '>', '>='], ['+', '-', '++'], ['*', '/', '//', '%']];
const NOT = OPERATORS.length + 1;
const FIELD = NOT + 1;

// The precedence keeps a `#` in text from starting a comment.
const text = ($, pattern) => alias(token.immediate(prec(1, pattern)), $.string_content);

module.exports = {
  expression: $ => choice(
    $.identifier,
    $.constant,
    $.enum_value,
    $.integer,
    $.float,
    $.boolean,
    $.string,
    $.template,
    $.parenthesized_expression,
    $.list,
    $.comprehension,
    $.builtin_expression,
    $.none_expression,
    $.record_expression,
    $.copy_expression,
    $.field_expression,
    $.not_expression,
    $.binary_expression,
  ),

  constant: $ => $.upper_identifier,

  // No constant has fields, so a capital before a dot always names an enum.
  enum_value: $ => prec(FIELD, seq(
    field('enum', alias($.upper_identifier, $.type_identifier)),
    '.',
    field('member', $.identifier),
  )),

  parenthesized_expression: $ => enclosed($, '(', $.expression, ')'),

  list: $ => choice(seq('[', ']'), enclosed($, '[', commaSeparated($.expression), ']')),

  comprehension: $ => seq(
    '[',
    field('value', $.expression),
    'for',
    $._iteration,
    optional(seq('if', field('condition', $.expression))),
    closer($, ']'),
  ),

  builtin_expression: $ => seq(
    field('name', $.builtin),
    enclosed($, '(', commaSeparated(field('argument', $.expression)), ')'),
  ),
  builtin: _ => choice('text', 'date', 'some', 'sum', 'sort', 'concat', 'join'),

  none_expression: $ => seq('none', enclosed($, '(', field('type', $.type), ')')),

  record_expression: $ => seq('record', field('type', $._type_name), $._field_values),
  copy_expression: $ => seq('copy', field('base', $.expression), $._field_values),
  _field_values: $ => choice(seq('{', '}'), enclosed($, '{', commaSeparated($.field_value), '}')),
  field_value: $ => $._setting,

  field_expression: $ => prec(FIELD, seq(field('base', $.expression), '.', field('field', $.identifier))),

  not_expression: $ => prec(NOT, seq(alias($._not, 'not'), field('operand', $.expression))),

  binary_expression: $ => choice(...OPERATORS.map((operators, index) => prec.left(index + 1, seq(
    field('left', $.expression),
    field('operator', operators.length > 1 ? choice(...operators) : operators[0]),
    field('right', $.expression),
  )))),

  string: $ => seq('"', repeat(choice(text($, /[^"\\\r\n]+/), $.escape_sequence)), '"'),

  template: $ => seq(
    'f"',
    repeat(choice(
      text($, /[^"\\{}\r\n]+/),
      $.escape_sequence,
      alias(token.immediate(/\{\{|\}\}/), $.escape_sequence),
      $.hole,
    )),
    closer($, '"'),
  ),
  hole: $ => enclosed($, '{', $.expression, '}'),

  escape_sequence: _ => token.immediate(/\\(u[0-9A-Fa-f]{4}|[^\r\n])/),

  integer: _ => /[0-9]+/,
  float: _ => /[0-9]+\.[0-9]+/,
  boolean: _ => choice('true', 'false'),
};
