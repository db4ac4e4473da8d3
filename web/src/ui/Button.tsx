import type { VNode } from "preact";
import { classes } from "./classes";
import { Icon, type IconName } from "./Icon";

export interface ButtonProps {
  label?: string | undefined;
  icon?: IconName | undefined;
  hint?: string | undefined;
  isPrimary?: boolean;
  isPressed?: boolean;
  isDisabled?: boolean;
  onClick?: () => void; // Without it, the button submits its form.
}

export function Button({ label, icon, hint, isPrimary, isPressed, isDisabled, onClick }: ButtonProps): VNode {
  return (
    <button
      type={onClick ? "button" : "submit"}
      class={classes("button", { primary: isPrimary, bare: !label })}
      title={hint}
      aria-label={label ?? hint}
      aria-pressed={isPressed}
      disabled={isDisabled}
      onClick={onClick}
    >
      {icon && <Icon name={icon} />}
      {label}
    </button>
  );
}
