// The lines under a declaration, and under a statement that takes no statements.

const { commaSeparated, line, header } = require('./shapes.js');

module.exports = {
  clause: $ => choice(
    $.description_clause,
    $.responsibility_clause,
    $.takes_clause,
    $.gives_clause,
    $.requires_clause,
    $.secrets_clause,
    $.uses_clause,
    $.memory_clause,
    $.callable_by_clause,
    $.do_clause,
    $.failure_clause,
    $.fallback_clause,
    $.event_clause,
    $.runs_clause,
    $.limits_clause,
    $.with_clause,
    $.into_clause,
    $.each_clause,
    $.bound_clause,
    $.outcome_clause,
    $.case_clause,
  ),

  description_clause: $ => line($, 'description', field('text', $.string)),
  responsibility_clause: $ => line($, 'responsibility', field('text', $.string)),

  takes_clause: $ => line($, 'takes', commaSeparated($.parameter)),
  parameter: $ => seq(field('name', $.identifier), 'as', field('type', $.type)),
  gives_clause: $ => line($, 'gives', field('type', $.type)),

  requires_clause: $ => line($, 'requires', commaSeparated(alias($.identifier, $.capability))),
  secrets_clause: $ => line($, 'secrets', commaSeparated(alias($.upper_identifier, $.secret))),
  uses_clause: $ => line($, 'uses', field('name', $.upper_identifier)),

  // A tool writes `uses` before it, and an owner does not.
  memory_clause: $ => line($,
    optional('uses'),
    'memory',
    field('name', $.upper_identifier),
    field('access', alias($.identifier, $.access)),
  ),

  callable_by_clause: $ => line($,
    'callable_by',
    field('kind', $._declaration_kind),
    field('caller', $.qualified_name),
  ),
  qualified_name: $ => seq(repeat(seq($.identifier, '.')), field('name', $.upper_identifier)),

  do_clause: $ => header($, ['do']),

  failure_clause: $ => header($, ['on', 'failure', field('family', $.failure_family)]),
  failure_family: _ => choice('business', 'authority', 'provider', 'handler'),
  fallback_clause: $ => line($, 'fallback', field('target', $.upper_identifier)),

  event_clause: $ => line($,
    'on',
    field('kind', alias($.identifier, $.event_kind)),
    optional(field('method', alias(choice($.identifier, $.upper_identifier), $.http_method))),
    field('text', $.string),
  ),
  runs_clause: $ => line($, 'runs', field('kind', $._declaration_kind), field('target', $.upper_identifier)),
  limits_clause: $ => header($, ['limits'], $.limit_list),

  with_clause: $ => line($, 'with', $._setting),
  into_clause: $ => line($, 'into', field('name', $.identifier)),
  each_clause: $ => line($, 'each', $._iteration),
  bound_clause: $ => line($, choice('max_concurrency', 'max_items'), field('value', $.integer)),
  outcome_clause: $ => header($, ['on', field('decision', choice('expired', 'rejected'))]),
  case_clause: $ => header($, ['case', field('pattern', $.enum_value)]),
};
