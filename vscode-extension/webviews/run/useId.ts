import { useState } from "preact/hooks";

let count = 0;

/** An id that no other element has. Preact's own starts counting again when the page is rendered from its root. */
export function useId(): string {
  return useState(() => `id-${++count}-`)[0];
}
