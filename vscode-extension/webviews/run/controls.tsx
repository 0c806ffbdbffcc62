// The basic controls of forms and cards.

import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";

let count = 0;

/** An id that no other element has. Preact's own starts counting again when the page is rendered from its root. */
export function useId(): string {
  return useState(() => `id-${++count}-`)[0];
}

interface TextBoxProps {
  id?: string;
  value: string;
  placeholder?: string;
  isCode?: boolean;
  onChange: (text: string) => void;
}

/** A text field that keeps pasted line breaks, unlike an `input`. Only Shift+Enter types one. */
export function TextBox({ isCode = false, onChange, ...rest }: TextBoxProps) {
  return (
    <textarea
      {...rest}
      class={isCode ? "json" : undefined}
      rows={Math.min(rest.value.split("\n").length, 20)}
      spellcheck={false}
      onInput={({ currentTarget }) => onChange(currentTarget.value)}
      onKeyDown={(event) => {
        if (event.key === "Enter" && !isCode && !event.shiftKey && !event.isComposing) event.preventDefault();
      }}
    />
  );
}

const ARMED_AFTER_MS = 700;

interface GuardedButtonProps {
  /** What a press agrees to. When it changes, the button is disarmed for a moment. */
  terms: string;
  class?: string;
  disabled?: boolean;
  onPress: () => void;
  children: ComponentChildren;
}

/**
 * A button that may move money. It ignores what was meant for whatever stood there before:
 * a press just after it appeared, the second half of a double click, and a key that is held down.
 */
export function GuardedButton({ terms, disabled, onPress, ...rest }: GuardedButtonProps) {
  const [armedFor, setArmedFor] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => setArmedFor(terms), ARMED_AFTER_MS);
    return () => {
      clearTimeout(timer);
      // The same terms may be back at once, as when an answer is refused.
      setArmedFor(undefined);
    };
  }, [terms]);
  return (
    <button
      {...rest}
      disabled={disabled || armedFor !== terms}
      onKeyDown={(event) => event.repeat && event.key !== "Tab" && event.preventDefault()}
      onClick={(event) => event.detail <= 1 && onPress()}
    />
  );
}
