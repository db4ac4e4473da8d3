import { useSignal } from "@preact/signals";
import type { VNode } from "preact";
import { Button, type ButtonProps } from "./Button";

export interface MenuItem {
  label: string;
  action: () => void;
}

export function Menu({ items, ...button }: ButtonProps & { items: MenuItem[] }): VNode {
  const isOpen = useSignal(false);
  const close = (): void => {
    isOpen.value = false;
  };
  return (
    <div class="menu" onKeyDown={({ key }) => key === "Escape" && close()}>
      <Button {...button} onClick={() => (isOpen.value = !isOpen.value)} />
      {isOpen.value && (
        <>
          <div class="backdrop" onPointerDown={close} />
          <div class="floating" role="menu" onClick={close}>
            {items.map(({ label, action }) => (
              <button key={label} role="menuitem" onClick={action}>
                {label}
              </button>
            ))}
          </div>
        </>
      )}
    </div>
  );
}
