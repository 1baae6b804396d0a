// Brings a part of the page up to date in place.
//
// Each node is set against what the server last sent for it, and only what the server has changed
// since is applied. So whatever the reader did stays: selection, scroll, focus, typing, open steps.

const served = new WeakMap(); // from a node of the page to how the server last sent it

const idOf = (node) => (node instanceof Element ? node.getAttribute("id") : null);

const textOf = (node) => node.outerHTML ?? node.data;

// Plain data, since a node would keep alive the whole page that it came with.
function note(node, sent) {
  const attributes = new Map([...(sent.attributes ?? [])].map(({ name, value }) => [name, value]));
  served.set(node, { key: keyOf(sent), text: textOf(sent), attributes });
}

export function remember(node) {
  note(node, node);
  node.childNodes.forEach(remember);
}

// A row without an id is known by what it holds, so that a new row above does not take its place.
function keyOf(node) {
  if (idOf(node)) return `${node.nodeName}#${idOf(node)}`;
  const mark = node.matches?.("tr, li, form") && node.querySelector("[id], a[href]");
  return `${node.nodeName} ${mark ? (idOf(mark) ?? mark.getAttribute("href")) : ""}`;
}

function patchAttributes(node, before, after) {
  for (const name of before.keys()) if (!after.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of after.attributes) {
    if (before.get(name) !== value) node.setAttribute(name, value);
  }
}

function patchText(node, text) {
  let same = 0; // a selection in the part that is kept stays
  while (same < text.length && node.data[same] === text[same]) same++;
  node.replaceData(same, node.length - same, text.slice(same));
}

// `byId` has the elements that may have moved to another parent, as a step does into a new group.
function patchChildren(parent, fresh, byId) {
  const own = new Map();
  for (const child of [...parent.childNodes]) {
    if (!served.has(child)) {
      if (child instanceof Text) child.remove(); // a script's message, which the server now replaces
      continue;
    }
    const { key } = served.get(child);
    own.set(key, own.get(key) ?? []).get(key).push(child);
  }
  const pairs = [...fresh.childNodes].map((after) => {
    const key = keyOf(after);
    const moved = byId.get(key);
    byId.delete(key);
    const node = own.get(key)?.shift() ?? (moved?.contains(parent) ? null : moved);
    return [node ?? copyOf(after, byId), after];
  });
  for (const left of own.values()) left.forEach((child) => child.remove());
  let next = parent.firstChild;
  for (const [node] of pairs) {
    while (next && !served.has(next)) next = next.nextSibling;
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  for (const [node, after] of pairs) patchNode(node, after, byId);
}

// It starts empty if a part of it is on the page already.
function copyOf(after, byId) {
  const holdsOurs = [...(after.querySelectorAll?.("[id]") ?? [])].some((each) => byId.has(keyOf(each)));
  const node = document.importNode(after, !holdsOurs);
  remember(node);
  return node;
}

function patchNode(node, after, byId) {
  const before = served.get(node);
  if (before.text === textOf(after)) return;
  note(node, after);
  if (!(node instanceof Element)) return patchText(node, after.data);
  patchAttributes(node, before.attributes, after);
  patchChildren(node, after, byId);
}

const scrolled = new Set();
document.addEventListener("scroll", ({ target }) => target instanceof Element && scrolled.add(target), true);

// A browser forgets these when a node is moved.
function keepingPlace(change) {
  const focused = document.activeElement;
  const offsets = [...scrolled].map((box) => [box, box.scrollLeft, box.scrollTop]);
  const selection = getSelection();
  const ends = [selection.anchorNode, selection.anchorOffset, selection.focusNode, selection.focusOffset];
  const wasSelected = !selection.isCollapsed && !focused.matches("input, textarea");
  change();
  for (const [box, left, top] of offsets) {
    if (!box.isConnected) scrolled.delete(box);
    else if (box.scrollLeft !== left || box.scrollTop !== top) box.scrollTo(left, top);
  }
  if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  const fits = (node, offset) => node.isConnected && offset <= (node.length ?? node.childNodes.length);
  const wasMoved = selection.anchorNode !== ends[0] || selection.focusNode !== ends[2];
  if (wasSelected && wasMoved && fits(ends[0], ends[1]) && fits(ends[2], ends[3])) {
    selection.setBaseAndExtent(...ends);
  }
}

export function patch(element, fresh) {
  if (!served.has(element)) remember(element);
  const known = [...element.querySelectorAll("[id]")].filter((each) => served.has(each));
  const byId = new Map(known.map((each) => [keyOf(each), each]));
  keepingPlace(() => patchNode(element, fresh, byId));
}
