; Where two patterns capture one node, the later wins.

(identifier) @variable
(constant) @constant
(type_identifier) @type

; A declaration of the same name hides these, but that is rare.
((type_identifier) @type.builtin
  (#any-of? @type.builtin "Text" "Boolean" "Int" "Float" "Date" "Approval"))
["List" "Optional"] @type.builtin

; Declarations, and names that refer to them

(module_name (identifier) @namespace)
(qualified_name (identifier) @namespace)

(constant_declaration name: (_) @constant)
(memory_declaration name: (_) @constant)
(memory_clause name: (_) @constant)
(secret) @constant

(type_declaration name: (_) @type)
(enum_declaration name: (_) @type.enum)

(function_declaration name: (_) @function)
(tool_declaration name: (_) @function)
(skill_declaration name: (_) @function)
(strategy_declaration name: (_) @function)
(agent_declaration name: (_) @function)
(trigger_declaration name: (_) @function)
(import name: (upper_identifier) @function)
(uses_clause name: (_) @function)
(qualified_name name: (_) @function)

(call_statement target: (_) @function)
(parallel_statement target: (_) @function)
(fallback_clause target: (_) @function)
(runs_clause target: (_) @function)

; Members

(parameter name: (_) @variable.parameter)
(with_clause name: (_) @variable.parameter)

(field name: (_) @variable.other.member)
(field_value name: (_) @variable.other.member)
(field_expression field: (_) @variable.other.member)
(limit name: (_) @variable.other.member)

(member name: (_) @type.enum.variant)
(enum_value member: (_) @type.enum.variant)

[(capability) (access) (event_kind) (http_method)] @constant.builtin
[(builtin) "none"] @function.builtin

; Keywords

[
  "module" "define" "memory" "limits" "run"
  "description" "responsibility" "takes" "gives" "requires" "secrets" "uses" "callable_by" "do" "runs"
  "is" "are" "of" "as" "format" "length" "min" "max" "default"
  "bind" "with" "into" "show" "ask" "record" "copy"
  "human" "approve" "review" "on" "expired" "rejected"
  (declaration_kind)
] @keyword

["import" "from"] @keyword.control.import
["type" "enum"] @keyword.storage.type
["function" "tool" "skill" "strategy" "agent" "trigger"] @keyword.function
["if" "else" "present" "match" "case"] @keyword.control.conditional
["for" "in" "while" "parallel" "each" "max_concurrency" "max_items"] @keyword.control.repeat
["give" "stop"] @keyword.control.return
["failure" "fallback" (failure_family)] @keyword.control.exception
(failure_clause "on" @keyword.control.exception)
["and" "or" "not"] @keyword.operator

; Literals and punctuation

(comment) @comment.line
(integer) @constant.numeric.integer
(float) @constant.numeric.float
(boolean) @constant.builtin.boolean

; A template is coloured in pieces, so that its holes are not.
["\"" "f\"" (string_content)] @string
(escape_sequence) @constant.character.escape

["=" "==" "!=" "<" "<=" ">" ">=" "+" "-" "++" "*" "/" "//" "%" ".."] @operator
["(" ")" "[" "]" "{" "}"] @punctuation.bracket
["," "."] @punctuation.delimiter
(hole ["{" "}"] @punctuation.special)
