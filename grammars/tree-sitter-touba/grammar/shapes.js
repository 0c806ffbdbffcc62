// Shapes that many rules share.

const commaSeparated = rule => seq(rule, repeat(seq(',', rule)));

const line = ($, ...parts) => seq(...parts, $._line_end);

const indented = ($, item) => seq($._indent, repeat(choice(item, $._line_end)), $._dedent);

// A line and the block under it. The precedence gives the block to this line, so it is not stray.
const header = ($, parts, body = $.block) =>
  prec.right(seq(...parts, $._line_end, optional(field('body', body))));

module.exports = { commaSeparated, line, indented, header };
