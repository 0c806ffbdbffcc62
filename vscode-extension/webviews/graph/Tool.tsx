import { Icon } from "../shared/Icon";

interface Props {
  icon: string;
  label: string;
  /** The key that does the same. */
  shortcut?: string;
  isPressed?: boolean;
  onClick: () => void;
}

export function Tool({ icon, label, shortcut, isPressed, onClick }: Props) {
  const title = shortcut ? `${label} (${shortcut})` : label;
  return (
    <button class="quiet" aria-label={label} title={title} aria-pressed={isPressed} onClick={onClick}>
      <Icon name={icon} />
    </button>
  );
}
