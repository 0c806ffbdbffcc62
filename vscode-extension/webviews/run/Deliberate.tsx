import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";

const ARMED_AFTER_MS = 700;

interface Props {
  /** What a press agrees to. When it changes, the button must be looked at again. */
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
export function Deliberate({ terms, disabled, onPress, ...rest }: Props) {
  const [armedFor, setArmedFor] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => setArmedFor(terms), ARMED_AFTER_MS);
    return () => {
      clearTimeout(timer);
      // The same terms may be back at once, as when an answer is turned away.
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
