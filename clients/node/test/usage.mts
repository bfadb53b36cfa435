// Only compiled: the types as a program sees them.
import { gc, own, SingletonError, type Holder } from "ownerdb";

export async function serve(path: string): Promise<Holder | number> {
  try {
    await using claim = await own(path, { label: "web", lifetime: "14d", singleton: true, readyWithin: 30_000 });
    claim.on("lost", (error) => console.error(error.message));
    claim.on("asked", () => void claim.release());
    await claim.ready();
  } catch (error) {
    if (error instanceof SingletonError) return error.holder;
  }
  // @ts-expect-error an age needs a unit
  await gc(path, { olderThan: 14 });
  return (await gc([path], { olderThan: "14d" })).bytes_freed;
}
