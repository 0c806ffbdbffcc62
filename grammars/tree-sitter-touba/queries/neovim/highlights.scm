; Where two patterns capture one node, the later wins.

(identifier) @variable
(constant) @constant
(type_identifier) @type

; A declaration of the same name hides these, but that is rare.
((type_identifier) @type.builtin
  (#any-of? @type.builtin "Text" "Boolean" "Int" "Float" "Date" "Approval"))
["List" "Optional"] @type.builtin

; Declarations, and names that refer to them

(module_name (identifier) @module)
(qualified_name (identifier) @module)

(constant_declaration name: (_) @constant)
(memory_declaration name: (_) @constant)
(memory_clause name: (_) @constant)
(secret) @constant

(type_declaration name: (_) @type.definition)
(enum_declaration name: (_) @type.definition)

(function_declaration name: (_) @function)
(tool_declaration name: (_) @function)
(skill_declaration name: (_) @function)
(strategy_declaration name: (_) @function)
(agent_declaration name: (_) @function)
(trigger_declaration name: (_) @function)
(import name: (upper_identifier) @function)
(uses_clause name: (_) @function)
(qualified_name name: (_) @function)

(call_statement target: (_) @function.call)
(parallel_statement target: (_) @function.call)
(fallback_clause target: (_) @function.call)
(runs_clause target: (_) @function.call)

; Members

(parameter name: (_) @variable.parameter)
(with_clause name: (_) @variable.parameter)

(field name: (_) @variable.member)
(field_value name: (_) @variable.member)
(field_expression field: (_) @variable.member)
(limit name: (_) @property)

(member name: (_) @constant)
(enum_value member: (_) @constant)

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

["import" "from"] @keyword.import
["type" "enum"] @keyword.type
["function" "tool" "skill" "strategy" "agent" "trigger"] @keyword.function
["if" "else" "present" "match" "case"] @keyword.conditional
["for" "in" "while" "parallel" "each" "max_concurrency" "max_items"] @keyword.repeat
["give" "stop"] @keyword.return
["failure" "fallback" (failure_family)] @keyword.exception
(failure_clause "on" @keyword.exception)
["and" "or" "not"] @keyword.operator

; Literals and punctuation

(comment) @spell @comment
(integer) @number
(float) @number.float
(boolean) @boolean

; A template is coloured in pieces, so that its holes are not.
["\"" "f\"" (string_content)] @string
(escape_sequence) @string.escape

["=" "==" "!=" "<" "<=" ">" ">=" "+" "-" "++" "*" "/" "//" "%" ".."] @operator
["(" ")" "[" "]" "{" "}"] @punctuation.bracket
["," "."] @punctuation.delimiter
(hole ["{" "}"] @punctuation.special)
