interface Props {
  id?: string;
  value: string;
  placeholder?: string;
  isCode?: boolean;
  onChange: (text: string) => void;
}

/** An `input` would drop the line breaks of a pasted text. A stray Enter adds none, but Shift+Enter does. */
export function TextBox({ isCode = false, onChange, ...rest }: Props) {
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
