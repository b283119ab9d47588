// Refreshes the cards in place, and says so when that fails: an old page must not pass for a fresh one.
const SECONDS = 15;
const offline = document.getElementById("offline");
const chosen = new Map(); // the event lists that the reader has opened or closed, by host
let heard = new Date();

document.addEventListener("click", (event) => {
  const list = event.target.closest("summary")?.parentElement;
  if (list) chosen.set(list.closest("article").dataset.host, !list.open);
});

async function refresh() {
  try {
    // Not location.href: fetch refuses an address with a password in it.
    const reply = await fetch(location.origin + location.pathname, { signal: AbortSignal.timeout(10000) });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (!reply.ok || !page.querySelector("main")) throw new Error(reply.statusText);
    for (const list of page.querySelectorAll("details")) {
      list.open = chosen.get(list.closest("article").dataset.host) ?? list.open;
    }
    const top = scrollY;
    document.title = page.title;
    document.querySelector("main").replaceWith(page.querySelector("main"));
    scrollTo(scrollX, top);
    heard = new Date();
    offline.hidden = true;
  } catch {
    offline.querySelector("time").textContent = heard.toLocaleString();
    offline.hidden = false;
  }
}

setInterval(() => document.hidden || refresh(), SECONDS * 1000);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
