// What the agent's configuration says about the pages.

/** @type {{hasAcls: boolean, label: object, links: Record<string, string | null>}} */
export const settings = await (await fetch('/ui/assets/settings.json')).json();
