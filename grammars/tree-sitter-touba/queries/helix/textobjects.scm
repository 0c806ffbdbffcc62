[
  (function_declaration body: (_) @function.inside)
  (tool_declaration body: (_) @function.inside)
  (skill_declaration body: (_) @function.inside)
  (strategy_declaration body: (_) @function.inside)
  (agent_declaration body: (_) @function.inside)
  (trigger_declaration body: (_) @function.inside)
] @function.around

[
  (type_declaration body: (_) @class.inside)
  (enum_declaration body: (_) @class.inside)
] @class.around

((parameter) @parameter.inside @parameter.around . ","? @parameter.around)

(comment) @comment.inside
(comment)+ @comment.around
