// The token. It lasts as long as the tab and is never in a cookie or an address. Open tabs hand it to each other.

const KEY = 'berth.token';
/** How long a new tab waits for another to offer its token. */
const OFFER_MS = 100;

const tabs = new BroadcastChannel(KEY);
const listeners = [];

/** @typedef {{secret: string, name: string}} Session */

/** @returns {Session | null} */
export const session = () => JSON.parse(sessionStorage.getItem(KEY));
export const token = () => session()?.secret;
export const onSessionChange = (listener) => listeners.push(listener);

/** @param {Session | null} next */
function adopt(next) {
  if (next?.secret === token()) return;
  sessionStorage.setItem(KEY, JSON.stringify(next));
  listeners.forEach((listener) => listener());
}

function share(next) {
  adopt(next);
  tabs.postMessage({ session: next });
}

/** @param {object} aclToken as the API describes it */
export const signIn = ({ SecretID, Name }) => share({ secret: SecretID, name: Name || 'Unnamed token' });
export const signOut = () => share(null);

export async function askOtherTabs() {
  if (session()) return;
  tabs.postMessage({ isAsking: true });
  await new Promise((resolve) => setTimeout(resolve, OFFER_MS));
}

tabs.onmessage = ({ data }) => {
  if (!data.isAsking) adopt(data.session);
  else if (session()) tabs.postMessage({ session: session() });
};
