; A node ends with its last line of code. `@extend` stretches it over the line that is being opened.
[
  (run_limits)
  (enum_declaration)
  (type_declaration)
  (function_declaration)
  (tool_declaration)
  (skill_declaration)
  (strategy_declaration)
  (agent_declaration)
  (trigger_declaration)
  (do_clause)
  (failure_clause)
  (limits_clause)
  (outcome_clause)
  (case_clause)
  (if_clause)
  (else_if_clause)
  (else_clause)
  (call_statement)
  (show_statement)
  (ask_statement)
  (parallel_statement)
  (approval_statement)
  (match_statement)
  (for_statement)
  (while_statement)
] @indent @extend

; Nothing can follow these in their block.
[
  (give_statement)
  (stop_statement)
] @extend.prevent-once
