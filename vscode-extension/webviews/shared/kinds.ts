/** A kind of declaration has one icon in every view, and one colour through the class `kind-<kind>`. */
export const KIND_ICONS: Record<string, string> = {
  trigger: "zap",
  strategy: "compass",
  agent: "hubot",
  skill: "lightbulb",
  function: "symbol-method",
  tool: "tools",
  memory: "database",
};

/** From `tool:shop.orders/Ship`. */
export function partsOf(ref: string): { kind: string; module: string; name: string } {
  const [, kind = "", module = "", name = ref] = /^(\w+):([^/]*)\/(.+)$/.exec(ref) ?? [];
  return { kind, module, name };
}
