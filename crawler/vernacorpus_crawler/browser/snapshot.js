// Serializes the page, with shadow trees inlined and without the language versions that scripts have hidden.
// Returns null if the HTML is longer than maxLength.
(maxLength) => {
  const inertDocument = document.implementation.createHTMLDocument("");
  const cloneTree = (node) => {
    const clone = inertDocument.importNode(node, false);
    const slottedNodes = node.localName === "slot" ? node.assignedNodes() : [];
    for (const child of node.shadowRoot?.childNodes ?? (slottedNodes.length ? slottedNodes : node.childNodes)) {
      const isLanguageVersion = child.matches?.("body [lang], body [data-lang]");
      if (!isLanguageVersion || getComputedStyle(child).display !== "none") clone.appendChild(cloneTree(child));
    }
    return clone;
  };
  const html = "<!DOCTYPE html>" + cloneTree(document.documentElement).outerHTML;
  return html.length > maxLength ? null : html;
}
