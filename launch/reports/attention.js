"use strict";

// Text goes in as text, and never as markup.
function add(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

function addTable(figure, name) {
  const frame = add(figure, "div");
  frame.className = "scrolls";
  const table = add(frame, "table");
  table.className = name;
  return table;
}

function addHeadings(table, labels) {
  const row = add(add(table, "thead"), "tr");
  for (const label of ["", ...labels]) add(add(row, "th"), "bdi", label);
  return add(table, "tbody");
}

// The root keeps small weights visible.
const shade = (thousandths) => `rgba(16, 62, 148, ${Math.sqrt(thousandths / 1000)})`;

function drawSmall(canvas, cells, { rows, columns }) {
  canvas.width = columns.length;
  canvas.height = rows.length;
  const context = canvas.getContext("2d");
  cells.forEach((weight, i) => {
    context.fillStyle = shade(weight);
    context.fillRect(i % columns.length, Math.floor(i / columns.length), 1, 1);
  });
}

function drawLarge(table, caption, cells, { rows, columns }) {
  table.replaceChildren();
  add(table, "caption", caption);
  const body = addHeadings(table, columns);
  rows.forEach((query, i) => {
    const row = add(body, "tr");
    add(add(row, "th"), "bdi", query);
    columns.forEach((key, j) => {
      const weight = cells[i * columns.length + j];
      const cell = add(row, "td");
      cell.style.background = shade(weight);
      cell.title = `${query} → ${key}: ${(weight / 1000).toFixed(3)}`;
    });
  });
}

for (const figure of document.querySelectorAll("figure")) {
  const data = JSON.parse(figure.firstElementChild.textContent);
  const body = addHeadings(addTable(figure, "heads"), data.layers[0].map((_, head) => `head ${head}`));
  const large = addTable(figure, "map");
  data.layers.forEach((heads, layer) => {
    const row = add(body, "tr");
    add(row, "th", `layer ${layer}`);
    heads.forEach((cells, head) => {
      const button = add(add(row, "td"), "button");
      button.title = `layer ${layer}, head ${head}`;
      drawSmall(add(button, "canvas"), cells, data);
      button.onclick = () => {
        for (const other of body.querySelectorAll("button")) other.setAttribute("aria-pressed", other === button);
        drawLarge(large, button.title, cells, data);
      };
    });
  });
  body.lastElementChild.querySelector("button").click();
}
