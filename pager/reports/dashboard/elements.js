// Making elements, and bringing those on the screen up to date without replacing them.
// Whatever comes from the store is added as text, never as markup.

export const $ = (id) => document.getElementById(id);

// An attribute that is false or undefined is left out.
export function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value);
  }
  for (const child of children.flat(Infinity)) element.append(child);
  return element;
}

// Give an element these children. Only what differs is touched, so a selection, a press or a box's scroll goes on.
export function fill(id, ...children) {
  update($(id), make("div", {}, children));
}

function update(shown, wanted) {
  const [old, fresh] = [[...shown.childNodes], [...wanted.childNodes]];
  fresh.forEach((node, index) => {
    const before = old[index];
    if (!before) shown.append(node);
    else if (before.isEqualNode(node)) return;
    else if (before.nodeName !== node.nodeName || node.nodeType === Node.TEXT_NODE) before.replaceWith(node);
    else {
      for (const name of before.getAttributeNames()) if (!node.hasAttribute(name)) before.removeAttribute(name);
      for (const { name, value } of node.attributes) before.setAttribute(name, value);
      update(before, node);
    }
  });
  old.slice(fresh.length).forEach((node) => node.remove());
}

export const list = (id, lines) => fill(id, lines.map((line) => make("li", {}, line)));

// `order` lists the columns as they are to stand, and `words` those that hold text.
// `first` may make a link of the cell that begins a row, and `heading` of a column's title.
export function table(id, [titles, ...rows], options = {}) {
  if (!rows.length) return fill(id, "None.");
  const { order = [...titles.keys()], words = [0], first = (text) => text, heading = plainHeading } = options;
  const kind = (column) => words.includes(column) && "words";
  const line = (row, index) =>
    order.map((column) => {
      const content = column === order[0] ? first(row[column], index) : row[column];
      return make("td", { class: kind(column), "data-title": titles[column] }, content);
    });
  const head = make("tr", {}, order.map((column) => heading(titles[column], { class: kind(column) }, column)));
  const body = rows.map((row, index) => make("tr", {}, line(row, index)));
  fill(id, make("table", {}, make("thead", {}, head), make("tbody", {}, body)));
}

const plainHeading = (title, attributes) => make("th", attributes, title);
