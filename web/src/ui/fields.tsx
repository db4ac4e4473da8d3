// The pieces that panels and forms are made of.
import { useSignal } from "@preact/signals";
import type { ComponentChildren, VNode } from "preact";

export function Section({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <section class="section" aria-label={title}>
      <h3>{title}</h3>
      {children}
    </section>
  );
}

export function Row({
  label,
  hint,
  children,
}: {
  label: string;
  hint?: string | undefined;
  children: ComponentChildren;
}): VNode {
  return (
    <div class="row">
      <span title={hint ?? label}>{label}</span>
      <div>{children}</div>
    </div>
  );
}

/** Rows with nothing to say are left out. */
export function Facts({ rows }: { rows: [string, string | null | undefined | false][] }): VNode {
  const known = rows.filter(([, value]) => value);
  return (
    <>
      {known.map(([label, value], index) => (
        <Row key={index} label={label}>
          {value}
        </Row>
      ))}
    </>
  );
}

interface TextFieldProps {
  label: string;
  value: string;
  placeholder?: string | undefined;
  list?: string;
  onCommit: (value: string) => void;
}

/** Commits on Enter or on leaving, and gives up on Escape. */
export function TextField({ label, value, placeholder, list, onCommit }: TextFieldProps): VNode {
  const draft = useSignal<string | undefined>(undefined);
  return (
    <input
      aria-label={label}
      spellcheck={false}
      autocomplete="off"
      value={draft.value ?? value}
      placeholder={placeholder}
      list={list}
      onInput={({ currentTarget }) => (draft.value = currentTarget.value)}
      onBlur={() => {
        const text = draft.value?.trim();
        draft.value = undefined;
        if (text !== undefined && text !== value) onCommit(text);
      }}
      onKeyDown={({ key, currentTarget }) => {
        if (key === "Escape") draft.value = undefined;
        if (key === "Enter" || key === "Escape") currentTarget.blur();
      }}
    />
  );
}

interface ChoiceProps<T> {
  label: string;
  value: T;
  options: (readonly [T, string])[];
  onChange: (value: T) => void;
}

export function Choice<T extends string>({ label, value, options, onChange }: ChoiceProps<T>): VNode {
  return (
    <select
      aria-label={label}
      title={label}
      value={value}
      onChange={({ currentTarget }) => onChange(currentTarget.value as T)}
    >
      {options.map(([option, text]) => (
        <option key={option} value={option}>
          {text}
        </option>
      ))}
    </select>
  );
}

/** Text in which `backticks` mark code. Nothing else in it is markup. */
export function Prose({ text }: { text: string }): VNode {
  return <>{text.split("`").map((part, index) => (index % 2 === 1 ? <code key={index}>{part}</code> : part))}</>;
}
