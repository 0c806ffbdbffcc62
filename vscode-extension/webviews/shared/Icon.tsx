import "@vscode/codicons/dist/codicon.css";

/** One of VS Code's own icons. Without a label it is only decoration. */
export function Icon({ name, label, class: extra = "" }: { name: string; label?: string; class?: string }) {
  const meaning = label
    ? ({ role: "img", "aria-label": label, title: label } as const)
    : { "aria-hidden": true };
  return <span class={`codicon codicon-${name} ${extra}`} {...meaning} />;
}
