// A search field over a list, driven by the keyboard or the pointer.
import type { Signal } from "@preact/signals";
import type { VNode } from "preact";
import { Icon } from "./Icon";

interface PickerProps {
  placeholder: string;
  query: Signal<string>;
  cursor: Signal<number>;
  choices: { title: string; detail: string }[];
  onChoose: (index: number) => void;
}

export function Picker({ placeholder, query, cursor, choices, onChoose }: PickerProps): VNode {
  const onKeyDown = (event: KeyboardEvent): void => {
    const step = Number(event.key === "ArrowDown") - Number(event.key === "ArrowUp");
    if (choices.length === 0 || (step === 0 && event.key !== "Enter")) return;
    event.preventDefault();
    if (step === 0) onChoose(cursor.value);
    else cursor.value = (cursor.value + step + choices.length) % choices.length;
  };
  return (
    <div class="picker">
      <label>
        <Icon name="search" />
        <input
          autofocus
          spellcheck={false}
          placeholder={placeholder}
          aria-label={placeholder}
          value={query.value}
          onKeyDown={onKeyDown}
          onInput={({ currentTarget }) => {
            query.value = currentTarget.value;
            cursor.value = 0;
          }}
        />
      </label>
      <div role="listbox">
        {choices.map(({ title, detail }, index) => (
          <div
            key={index}
            role="option"
            aria-selected={index === cursor.value}
            ref={(row) => {
              if (index === cursor.value) row?.scrollIntoView({ block: "nearest" });
            }}
            onClick={() => onChoose(index)}
          >
            <span class="name">{title}</span>
            <span class="quiet">{detail}</span>
          </div>
        ))}
        {choices.length === 0 && <p class="empty">Nothing matches.</p>}
      </div>
    </div>
  );
}
