import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { dialog } from "../state/workspace";
import { Button } from "./Button";

export function closeDialog(): void {
  dialog.value = undefined;
}

export function Dialog({
  name,
  kind = "",
  children,
}: {
  name: string;
  kind?: string;
  children: ComponentChildren;
}): VNode {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => element.current?.showModal(), []);
  return (
    <dialog
      ref={element}
      class={kind}
      aria-label={name}
      onCancel={closeDialog}
      onPointerDown={({ target }) => target === element.current && closeDialog()}
    >
      <div class="sheet">{children}</div>
    </dialog>
  );
}

interface FormDialogProps {
  name: string;
  action: string;
  onSubmit: () => void;
  children: ComponentChildren;
}

export function FormDialog({ name, action, onSubmit, children }: FormDialogProps): VNode {
  const submit = (event: Event): void => {
    event.preventDefault();
    onSubmit();
  };
  return (
    <Dialog name={name}>
      <form onSubmit={submit}>
        <h2>{name}</h2>
        {children}
        <footer>
          <Button label="Cancel" onClick={closeDialog} />
          <Button label={action} isPrimary />
        </footer>
      </form>
    </Dialog>
  );
}
