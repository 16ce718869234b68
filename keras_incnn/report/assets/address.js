// The address holds all that the reader has chosen, so Back, a reload and a link give the same view.
// It looks like #sample-17&kind=wrong&truth=2.

const views = [];

/** Register a part of the page: `read()` gives its choices by name, and `show(choices)` draws them. */
const addView = (view) => views.push(view);

function choicesInAddress() {
  const choices = location.hash.slice(1).split("&").map((part) => part.match(/^([a-z]+)[-=](.+)$/)?.slice(1));
  return Object.fromEntries(choices.filter(Boolean));
}

/** Add the present choices to the history. Call it before scrolling, so that Back returns to this place. */
function remember() {
  const choices = Object.entries(Object.assign({}, ...views.toReversed().map((view) => view.read())));
  const parts = choices.filter(([, value]) => value).map(([name, value]) => name + (name === "sample" ? "-" : "=") + value);
  history.pushState("seen", "", `#${parts.join("&")}`);
}

/** Set a chooser to `value`, or to its first option if it has no such value. */
function choose(select, value) {
  select.selectedIndex = Math.max(0, [...select.options].findIndex((option) => option.value === value));
}

const chosenIn = (select) => (select.selectedIndex > 0 ? select.value : "");

/** Register a chooser under its name in the address. A page without it draws the one view that it has. */
function addChooser(name, select, show) {
  if (select) onChoice(select, "change", show);
  addView({
    read: () => ({ [name]: select && chosenIn(select) }),
    show: (choices) => {
      if (select) choose(select, choices[name]);
      show();
    },
  });
}

function onChoice(control, event, act) {
  control.addEventListener(event, () => {
    act();
    remember();
  });
}

function followAddress() {
  const choices = choicesInAddress();
  for (const view of views) view.show(choices);
  // The browser itself returns to where the reader was in a view that they have seen.
  if (history.state === null && "sample" in choices) byId("samples").scrollIntoView();
  history.replaceState("seen", "");
}

function openPage() {
  for (const link of document.querySelectorAll("nav a")) {
    link.addEventListener("click", (event) => {
      event.preventDefault(); // The section's name would replace the choices in the address.
      remember();
      const section = Object.assign(byId(link.hash.slice(1)), { tabIndex: -1 });
      section.focus({ preventScroll: true });
      section.scrollIntoView();
    });
  }
  addEventListener("popstate", followAddress);
  followAddress();
  requestAnimationFrame(() => setTimeout(() => performance.mark("drawn")));
}
