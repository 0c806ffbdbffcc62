// The lines of a `do` block.

const { line, header } = require('./shapes.js');

module.exports = {
  statement: $ => choice(
    $.bind_statement,
    $.call_statement,
    $.show_statement,
    $.ask_statement,
    $.parallel_statement,
    $.approval_statement,
    $.if_statement,
    $.match_statement,
    $.for_statement,
    $.while_statement,
    $.give_statement,
    $.stop_statement,
  ),

  bind_statement: $ => line($, 'bind', field('name', $.identifier), $._typed_value),

  call_statement: $ => header($, [field('target', $.upper_identifier)]),
  show_statement: $ => header($, ['show']),
  ask_statement: $ => header($, ['ask']),
  parallel_statement: $ => header($, ['parallel', field('target', $.upper_identifier)]),
  approval_statement: $ => header($, ['human', '.', field('mode', choice('approve', 'review'))]),

  // The branches are siblings, so that each folds and indents on its own.
  if_statement: $ => prec.right(seq($.if_clause, repeat($.else_if_clause), optional($.else_clause))),
  if_clause: $ => header($, ['if', $._condition]),
  else_if_clause: $ => header($, ['else', 'if', $._condition]),
  else_clause: $ => header($, ['else']),

  _condition: $ => field('condition', choice($.expression, $.presence_test)),
  presence_test: $ => seq('present', field('value', $.expression), 'as', field('name', $.identifier)),

  match_statement: $ => header($, ['match', field('subject', $.expression)]),

  for_statement: $ => header($, ['for', $._iteration]),
  _iteration: $ => seq(field('item', $.identifier), 'in', field('collection', $.expression)),

  while_statement: $ => header($, ['while', field('condition', $.expression)]),

  give_statement: $ => line($, 'give', optional(field('value', $.expression))),
  stop_statement: $ => line($, 'stop'),
};
