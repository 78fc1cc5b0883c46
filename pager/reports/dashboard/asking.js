// Asking the dashboard's server.

// The server has answered that it has no such thing, or has it no longer.
export class Missing extends Error {}

export async function ask(name, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  const response = await fetch(`${name}?${new URLSearchParams(given)}`).catch(() => {
    throw new Error("The dashboard has stopped. Start it again, and open the new address.");
  });
  if (!response.ok) throw new (response.status === 404 ? Missing : Error)(await response.text());
  return response.json();
}

// For a part of a view that may be missing while the rest stays. The answer then has only `lack`, which says why.
export const askForPart = (name, query) =>
  ask(name, query).catch((error) => (error instanceof Missing ? { lack: error.message } : Promise.reject(error)));
