import "@vscode/codicons/dist/codicon.css";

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

/** One of VS Code's own icons. Without a label it is only decoration. */
export function Icon({ name, label, class: extra = "" }: { name: string; label?: string; class?: string }) {
  const meaning = label
    ? ({ role: "img", "aria-label": label, title: label } as const)
    : { "aria-hidden": true };
  return <span class={`codicon codicon-${name} ${extra}`} {...meaning} />;
}
