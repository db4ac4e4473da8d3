export function classes(always: string, switched: Record<string, boolean | undefined>): string {
  return [always, ...Object.keys(switched).filter((name) => switched[name])].join(" ");
}
