// Keeps a page that the server rendered up to date, and adds the keyboard. Every page works without it.
"use strict";

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// Live updates

// A node with a key never stands in for another, so a box that is ticked stays with its own row.
const keyOf = (node) => node.getAttribute("id") ?? node.dataset.key;
const isElement = (node) => node.nodeType === Node.ELEMENT_NODE;

// morph makes one node like another in place, which keeps the focus, selections, typed text and whatever is open.
function morph(old, fresh) {
  if (!isElement(old)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const { name } of [...old.attributes]) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

// morphChildren lets text make way for elements, since an element that is moved loses its scroll position and any key that is down.
function morphChildren(old, fresh) {
  const unmatched = new Set(old.children);
  const matches = new Map([...fresh.children].map((child) => [child, takeMatch(unmatched, child)]));
  unmatched.forEach((child) => child.remove());
  let next = old.firstChild;
  const dropText = () => {
    while (next && !isElement(next)) {
      const text = next;
      next = text.nextSibling;
      text.remove();
    }
  };
  for (const child of [...fresh.childNodes]) {
    const kept = isElement(child) ? matches.get(child) : next?.nodeType === child.nodeType ? next : null;
    if (kept) morph(kept, child);
    if (kept && isElement(kept)) dropText();
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? child, next);
  }
  dropText();
}

function takeMatch(candidates, node) {
  for (const candidate of candidates) {
    if (candidate.nodeName === node.nodeName && keyOf(candidate) === keyOf(node)) {
      candidates.delete(candidate);
      return candidate;
    }
  }
  return null;
}

// patience, in milliseconds, ends a request to a console that is suspended, or behind a tunnel that has stalled.
const patience = 30000;

let timer, asking, shown;

async function refresh() {
  clearTimeout(timer);
  asking?.abort();
  const mine = (asking = new AbortController());
  const began = performance.now();
  try {
    const response = await fetch(location.href, { signal: AbortSignal.any([mine.signal, AbortSignal.timeout(patience)]) });
    if (!response.headers.get("Content-Type").startsWith("text/html")) throw new Error(response.statusText);
    show(await response.text());
    document.documentElement.classList.remove("unreachable");
  } catch {
    if (mine.signal.aborted) return;
    document.documentElement.classList.add("unreachable");
  }
  schedule(performance.now() - began);
}

function show(html) {
  if (html === shown) return;
  shown = html;
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const focused = document.activeElement;
  document.title = fresh.title;
  morph(document.body, fresh.body);
  if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  reflect();
}

// schedule rests longer after a slow answer, and altogether while nobody is looking.
function schedule(took) {
  const every = Number(document.body.dataset.every);
  if (every && !document.hidden) timer = setTimeout(refresh, Math.max(every, 2 * took));
}

document.addEventListener("visibilitychange", () => {
  clearTimeout(timer);
  if (!document.hidden && Number(document.body.dataset.every)) refresh();
});

// Filters

let filtered = location.search;

function filter(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value !== "")).toString();
  const url = location.pathname + (query && "?" + query);
  if (url !== location.pathname + location.search) history.pushState(null, "", url);
  filtered = location.search;
  refresh();
}

// Following a link within the page is a step in the history too, and changes no filter.
addEventListener("popstate", () => location.search !== filtered && location.reload());

// Selection

const boxes = () => all("#selection [name=id]");

// reflect brings the buttons in line with what is selected and typed.
function reflect() {
  const typed = one("[data-expects]");
  if (typed) one("#do-Confirm").disabled = typed.value.trim() !== typed.dataset.expects;
  if (!one("#selected")) return;
  const whole = one("#whole input")?.checked;
  if (whole) boxes().forEach((box) => (box.checked = true));
  const ticked = boxes().filter((box) => box.checked).length;
  one("#selected").textContent = whole ? "" : ticked ? `${ticked} selected` : "None selected";
  one("#select-all").checked = ticked === boxes().length;
  one("#select-all").indeterminate = ticked > 0 && ticked < boxes().length;
  all("#actions button").forEach((button) => (button.disabled = ticked === 0));
}

function selectAll(checked) {
  boxes().forEach((box) => (box.checked = checked));
  if (!checked && one("#whole")) one("#whole input").checked = false;
}

let lastPicked;

function pick(box, asRange) {
  const [from, to] = [lastPicked, box].map((each) => boxes().indexOf(each)).sort((a, b) => a - b);
  if (asRange && from >= 0) boxes().slice(from, to + 1).forEach((each) => (each.checked = box.checked));
  if (!box.checked && one("#whole")) one("#whole input").checked = false;
  lastPicked = box;
}

async function copy(button) {
  await navigator.clipboard.writeText(button.previousElementSibling.textContent);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

document.addEventListener("click", ({ target, shiftKey }) => {
  all(".who .menu[open]").filter((menu) => !menu.contains(target)).forEach((menu) => (menu.open = false));
  if (target.matches("#select-all, #whole input")) selectAll(target.checked);
  if (target.matches("#selection [name=id]")) pick(target, shiftKey);
  if (target.matches(".copy")) copy(target);
  if (target.matches("#show-keys")) one("#keys").showModal();
  reflect();
});
document.addEventListener("input", reflect);
document.addEventListener("change", ({ target }) => target.matches("#filters *") && filter(target.form));
document.addEventListener("submit", (event) => {
  if (!event.target.matches("#filters")) return;
  event.preventDefault();
  filter(event.target);
});

// Keyboard

function step(by) {
  const items = all("[data-item] [data-open]");
  const current = document.activeElement.closest("[data-item]");
  const at = items.findIndex((item) => item.closest("[data-item]") === current);
  items[at < 0 ? 0 : at + by]?.focus();
}

const keys = {
  j: () => step(1),
  k: () => step(-1),
  x: () => document.activeElement.closest("[data-item]")?.querySelector("[name=id]")?.click(),
  a: () => one(".confirm input:not([type=hidden]), .actions button:enabled")?.focus(),
  "[": () => one("#previous")?.click(),
  "]": () => one("#next")?.click(),
  "/": () => one("#filters label > *")?.focus(),
  "?": () => one("#keys").showModal(),
  Escape: () => {
    all(".menu[open]").forEach((menu) => (menu.open = false));
    selectAll(false);
    reflect();
  },
};

let going = false;

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || one("dialog[open]")) return;
  if (event.target.matches("input:not([type=checkbox]), textarea, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const section = going && all("[data-go]").find((link) => link.dataset.go === event.key);
  const act = section ? () => section.click() : keys[event.key];
  going = event.key === "g";
  if (!act) return;
  event.preventDefault();
  act();
});

addEventListener("pageshow", () => {
  reflect();
  schedule(0);
});
