// Tell the user something, or ask. Names reach the page only as text nodes, never as markup.

const byId = (id) => document.getElementById(id);
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const numberOf = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Each line is text, or an element. Empty lines are left out.
function tell(...lines) {
  const asElement = (line) => (line instanceof Node ? line : element("div", { textContent: line }));
  byId("message").replaceChildren(...lines.filter(Boolean).map(asElement));
  Object.assign(byId("notice"), { hidden: false, className: "" });
}

function warn(...lines) {
  tell(...lines);
  byId("notice").className = "problem";
}

function dismiss() {
  byId("notice").hidden = true;
}

// Call `answered` with whether the user agrees. Enter and Escape decline, so a key pressed twice agrees to nothing.
function ask(question, yes, no, answered) {
  const dialog = byId("ask");
  const answer = (agreed) => {
    dialog.close();
    byId("canvas").focus(); // or the next Enter goes to the button that is now hidden
    answered(agreed);
  };
  byId("question").textContent = question;
  Object.assign(byId("yes"), { textContent: yes, onclick: () => answer(true) });
  Object.assign(byId("no"), { textContent: no, onclick: () => answer(false) });
  dialog.oncancel = () => answer(false);
  dialog.showModal();
}
