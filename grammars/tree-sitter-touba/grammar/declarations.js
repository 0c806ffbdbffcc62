// What stands at the left margin.

const { commaSeparated, line, indented, header } = require('./shapes.js');

const named = ($, keyword) => [keyword, field('name', $.upper_identifier)];

const imported = ($, kind, name) =>
  seq(field('kind', alias(kind, $.declaration_kind)), commaSeparated(field('name', name)));

module.exports = {
  module_header: $ => line($, 'module', field('name', $.module_name)),

  module_name: $ => seq($.identifier, repeat(seq('.', $.identifier))),

  import: $ => line($,
    'import',
    choice(
      imported($, 'type', $._type_name),
      imported($, choice('define', 'memory'), $.constant),
      imported($, $.identifier, $.upper_identifier),
    ),
    'from',
    field('module', $.module_name),
  ),

  _declaration_kind: $ => alias($.identifier, $.declaration_kind),

  run_limits: $ => header($, ['limits', 'run'], $.limit_list),
  limit_list: $ => indented($, $.limit),
  limit: $ => line($, $._setting),
  _setting: $ => seq(field('name', $.identifier), 'as', field('value', $.expression)),

  declaration: $ => choice(
    $.constant_declaration,
    $.memory_declaration,
    $.enum_declaration,
    $.type_declaration,
    $.function_declaration,
    $.tool_declaration,
    $.skill_declaration,
    $.strategy_declaration,
    $.agent_declaration,
    $.trigger_declaration,
  ),

  constant_declaration: $ => line($, ...named($, 'define'), $._typed_value),
  _typed_value: $ => seq('as', field('type', $.type), '=', field('value', $.expression)),

  memory_declaration: $ => line($, ...named($, 'memory')),

  enum_declaration: $ => header($, named($, 'enum'), $.member_list),
  member_list: $ => indented($, $.member),
  member: $ => line($, field('name', $.identifier)),

  type_declaration: $ => header($, named($, 'type'), $.field_list),
  field_list: $ => indented($, $.field),

  field: $ => line($,
    field('name', $.identifier),
    choice('is', 'are'),
    field('type', $.type),
    repeat(field('constraint', $.constraint)),
    optional(seq('default', field('default', $.expression))),
  ),

  constraint: $ => choice(
    seq('format', $.string),
    seq('length', $.integer, optional(seq('..', $.integer))),
    seq(choice('min', 'max'), choice($.integer, $.float)),
  ),

  function_declaration: $ => header($, named($, 'function')),
  tool_declaration: $ => header($, named($, 'tool')),
  skill_declaration: $ => header($, named($, 'skill')),
  strategy_declaration: $ => header($, named($, 'strategy')),
  agent_declaration: $ => header($, named($, 'agent')),
  trigger_declaration: $ => header($, named($, 'trigger')),

  type: $ => choice($._type_name, $.list_type, $.optional_type),
  _type_name: $ => alias($.upper_identifier, $.type_identifier),
  list_type: $ => seq('List', 'of', field('element', $.type)),
  optional_type: $ => seq('Optional', 'of', field('element', $.type)),
};
