"use strict";
// The scripts in this folder are joined into one, in the order that render.py gives.
// Text only ever enters the page as text nodes, never as markup.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const one = (selector, root = document) => root.querySelector(selector);
const distinct = (values) => [...new Set(values)];
const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;
const collator = new Intl.Collator(undefined, { numeric: true });

/** A new element, from "tag.class.class". Children that are false, null or empty are left out. */
function make(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  element.append(...children.flat().filter(Boolean));
  return element;
}

function makeLink(href, name, ...children) {
  return Object.assign(make(name, ...children), { href });
}

