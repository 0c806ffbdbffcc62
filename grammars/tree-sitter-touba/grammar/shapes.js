// Shapes that many rules share.

const commaSeparated = rule => seq(rule, repeat(seq(',', rule)));

const line = ($, ...parts) => seq(...parts, $._line_end);

const indented = ($, item) => seq($._indent, repeat(choice(item, $._line_end)), $._dedent);

// A line and the block under it. The precedence gives the block to this line, so it is not stray.
const header = ($, parts, body = $.block) =>
  prec.right(seq(...parts, $._line_end, optional(field('body', body))));

// The end of the line closes a bracket too. Tree-sitter's own recovery looks only 16 entries down its
// stack, so from inside a few brackets it would never find the line's end, and lose the rest of the file.
const unclosed = $ => alias($._line_end, $.unclosed);
const closer = ($, close) => choice(close, unclosed($));
const enclosed = ($, open, inside, close) => seq(open, choice(seq(inside, closer($, close)), unclosed($)));

module.exports = { commaSeparated, line, indented, header, closer, enclosed };
