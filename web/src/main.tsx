import { effect } from "@preact/signals";
import { render } from "preact";
import { App } from "./app/App";
import { onKeyDown } from "./app/keys";
import { restoreTheme } from "./app/theme";
import { call, isLive } from "./backend";
import { follow } from "./profile/RunDialog";
import { followAddress, keepAddress } from "./state/address";
import { attempt, current, load, tabs } from "./state/workspace";

async function start(): Promise<void> {
  try {
    await load();
    await followAddress();
  } finally {
    render(<App />, document.body);
  }
  keepAddress();
  // A run that was started before a reload is picked up again.
  for (const tab of isLive ? tabs.value : []) {
    const job = await call("job", { document: tab.id });
    if (job?.state === "running") void follow(tab, job);
  }
}

restoreTheme();
addEventListener("keydown", onKeyDown);
addEventListener("hashchange", () => attempt(followAddress));
effect(() => {
  document.title = [current.value?.document.value.title, "Cutaway"].filter(Boolean).join(" · ");
});
attempt(start);
