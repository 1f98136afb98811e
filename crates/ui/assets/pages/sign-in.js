// The token in use.

import { h } from '../lib/dom.js';
import { session, signOut } from '../lib/session.js';
import { settings } from '../lib/settings.js';
import { button, card, empty, facts, notice, pageHeader, tags, timeAgo } from '../parts/blocks.js';
import { explain } from '../parts/failure.js';
import { signInForm } from '../parts/sign-in-form.js';

export const signInPage = () => async ({ watch }) => {
  if (!settings.hasAcls) {
    return () => [pageHeader({ title: 'Sign in' }), card({}, empty('ACLs are off', 'Whoever reaches this agent may do everything.'))];
  }
  if (!session()) return () => [pageHeader({ title: 'Sign in' }), card({}, signInForm())];
  const refused = (error) => (error.status === 403 ? notice('bad', explain(error)) : Promise.reject(error));
  const details = await watch('acl/token/self').then(({ data }) => tokenCard(data), refused);
  return () => [
    pageHeader({ title: 'Your token', actions: button('Sign out', signOut) }),
    details,
    card('Use another token', signInForm()),
  ];
};

function tokenCard({ Name, Type, AccessorID, Policies, Roles, ExpirationTime }) {
  return card({}, facts({
    Name,
    Type,
    Policies: Policies?.length > 0 && tags(Policies),
    Roles: Roles?.length > 0 && tags(Roles.map((role) => role.Name)),
    Expires: ExpirationTime ? timeAgo(ExpirationTime) : 'never',
    'Accessor ID': h('span.mono', AccessorID),
  }));
}
