// The system's theme, until the user chooses. A cookie holds the choice, as the port differs from run to run.

export function restoreTheme(): void {
  try {
    const theme = /cutaway-theme=(light|dark)/.exec(document.cookie)?.[1];
    if (theme) document.documentElement.style.colorScheme = theme;
  } catch {
    // A sandboxed frame, as in a notebook, has no cookies.
  }
}

export function toggleTheme(): void {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  document.cookie = `cutaway-theme=${style.colorScheme}; max-age=31536000; samesite=strict`;
}
