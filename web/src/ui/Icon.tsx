import type { VNode } from "preact";

// Strokes on a grid of 16.
const PATHS = {
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  close: "M4 4l8 8M12 4l-8 8",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  unfold: "M5 5.5l3-3 3 3M5 10.5l3 3 3-3",
  fold: "M5 3l3 3 3-3M5 13l3-3 3 3",
  hash: "M6.5 2.5l-1.5 11M11 2.5l-1.5 11M3 6h10.5M2.5 10H13",
  download: "M8 2.5v8M4.5 7.5L8 11l3.5-3.5M3 13.5h10",
  search: "M7 2.5a4.5 4.5 0 100 9 4.5 4.5 0 000-9M10.5 10.5l3 3",
  undo: "M5.5 3L2.5 6l3 3M2.5 6h7a3.5 3.5 0 010 7H7",
  redo: "M10.5 3l3 3-3 3M13.5 6h-7a3.5 3.5 0 000 7H9",
  play: "M4.5 2.8v10.4L13 8z",
  theme: "M13.5 9.5A5.8 5.8 0 016.5 2.5a5.8 5.8 0 107 7",
  keys: "M1.5 4h13v8.5h-13zM4 6.8h.5M7.7 6.8h.6M11.5 6.8h.5M5 9.8h6",
  folder: "M2 3.5h4.2l1.5 1.8H14V13H2z",
  link: "M6.5 9.5l3-3M7.5 4.5l1-1a2.8 2.8 0 014 4l-1 1M8.5 11.5l-1 1a2.8 2.8 0 01-4-4l1-1",
  up: "M8 13V3M4 7l4-4 4 4",
  down: "M8 3v10M4 9l4 4 4-4",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
  chevron: "M4.5 6.5L8 10l3.5-3.5",
  edit: "M2.5 13.5l.7-3.2 7.8-7.8 2.5 2.5-7.8 7.8z",
  check: "M3 8.5l3.2 3.2L13 4.5",
  compare: "M2 3h4.8v10H2zM9.2 3H14v10H9.2z",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

/** A cube with one corner cut away. */
export function Logo(): VNode {
  return (
    <svg class="logo" viewBox="0 0 24 24" aria-hidden="true">
      <path d="M12 1.5l9.1 5.25v10.5L12 22.5l-9.1-5.25V6.75z" />
      <path class="cut" d="M12 6.75l4.55 2.63v5.25L12 17.25l-4.55-2.62V9.38z" />
      <path
        class="edge"
        d="M12 12V6.75M12 12l4.55 2.63M12 12l-4.55 2.63M12 17.25v5.25M16.55 9.38l4.55-2.63M7.45 9.38L2.9 6.75"
      />
    </svg>
  );
}
