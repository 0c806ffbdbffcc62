interface Props {
  query: string;
  found: string[];
  selected: string | undefined;
  onQuery: (query: string) => void;
  onSelect: (id: string | undefined) => void;
}

export function Search({ query, found, selected, onQuery, onSelect }: Props) {
  const index = found.indexOf(selected ?? "");
  const count = index < 0 ? `${found.length} found` : `${index + 1} of ${found.length}`;
  function onKeyDown({ key, shiftKey }: KeyboardEvent): void {
    if (key === "Enter") onSelect(found.at(shiftKey ? Math.max(index, 0) - 1 : (index + 1) % found.length));
  }
  return (
    <div class="search" role="search">
      <input
        aria-label="Find a node"
        placeholder="Find (/)"
        spellcheck={false}
        value={query}
        onInput={({ currentTarget }) => onQuery(currentTarget.value)}
        onKeyDown={onKeyDown}
      />
      <span role="status">{query.trim() && count}</span>
    </div>
  );
}
