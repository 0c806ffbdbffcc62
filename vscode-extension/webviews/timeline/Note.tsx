import type { ComponentChildren } from "preact";

import { Icon } from "../shared/Icon";

export function Note({
  tone,
  children,
}: {
  tone: "info" | "warning" | "error";
  children: ComponentChildren;
}) {
  return (
    <div class={`note ${tone}`} role={tone === "error" ? "alert" : "note"}>
      <Icon name={tone} />
      <div>{children}</div>
    </div>
  );
}
