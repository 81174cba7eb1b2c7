// A typed client of the gleaner program. Each method is one command, and decides nothing itself.

import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { GleanerError, type Launch, run } from "./program.js";
import type { Boot } from "./types/boot.js";
import type { Item, Report } from "./types/report.js";
import type { Restoration } from "./types/restore.js";
import type { Session } from "./types/session.js";

export { type FailureKind, GleanerError, programPath } from "./program.js";
export type { Boot, Item, Report, Restoration, Session };

type OneOrMore = string | readonly string[];

export interface Settings extends Launch {
  /** Files that add your stores and places to the user's config. */
  with?: readonly string[];
  /** A file to read instead of the user's config. */
  config?: string;
}

/** The options of `gleaner session start`. */
export interface Lease {
  tree?: string;
  branch?: OneOrMore;
  check?: string;
  ttl?: string;
  image?: string;
  id?: string;
}

/** The options that `gleaner scan` and `gleaner apply` share. */
export interface Selection {
  olderThan?: string;
  only?: readonly Item["kind"][];
  free?: string;
  checkouts?: boolean;
  allBranches?: boolean;
  allTrees?: boolean;
  shelve?: boolean;
  history?: boolean;
  historyOlderThan?: string;
  logs?: boolean;
  caches?: boolean;
  offline?: boolean;
}

/** The folders to consider, or `null` for everywhere. */
export type Where = OneOrMore | null;

export class Gleaner {
  readonly #settings: Settings;

  constructor(settings: Settings = {}) {
    this.#settings = settings;
  }

  /** Holds a lease while `work` runs, and ends it however that turns out. */
  async session<T>(lease: Lease, work: (session: Session) => T | Promise<T>): Promise<T> {
    const session = await this.start(lease);
    try {
      return await work(session);
    } finally {
      await this.end(session.id);
    }
  }

  /**
   * Takes the lease again, restores the tree and runs the check; then does as `session` does.
   * If the restore or the check fails, this throws, and the session stays running until `end`.
   */
  async resume<T>(id: string, work: (restoration: Restoration) => T | Promise<T>): Promise<T> {
    const restoration = await this.run<Restoration>("session resume", { pid: process.pid }, [id]);
    try {
      return await work(restoration);
    } finally {
      await this.end(id);
    }
  }

  /** Takes a lease that belongs to this process, for a session that fits in no one scope. */
  start(lease: Lease): Promise<Session> {
    return this.run("session start", { ...lease, pid: process.pid });
  }

  add(id: string, more: { tree?: OneOrMore; branch?: OneOrMore }): Promise<Session> {
    return this.run("session add", more, [id]);
  }

  heartbeat(id: string): Promise<Session> {
    return this.run("session heartbeat", {}, [id]);
  }

  pause(id: string): Promise<Session> {
    return this.run("session pause", {}, [id]);
  }

  /** With `finished`, its work is over, so its trees do not wait for days. */
  end(id: string, options: { finished?: boolean } = {}): Promise<Session> {
    return this.run("session end", options, [id]);
  }

  /** What can go, and why the rest stays. Deletes nothing. */
  async scan(where: Where, selection: Selection = {}): Promise<Report> {
    return this.run("scan", selection, paths(where));
  }

  /** Removes without asking. With a `plan` from `scan`, removes nothing that it does not name. */
  async apply(where: Where, options: Selection & { plan?: Report } = {}): Promise<Report> {
    if (options.plan === undefined) return this.run("apply --yes", options, paths(where));
    const folder = resolve(await mkdtemp(join(tmpdir(), "gleaner-plan-")));
    try {
      const plan = join(folder, "plan.json");
      await writeFile(plan, JSON.stringify(options.plan));
      return await this.run("apply --yes", { ...options, plan }, paths(where));
    } finally {
      await rm(folder, { recursive: true });
    }
  }

  /** Brings back what was reclaimed at `path`. */
  restore(path: string): Promise<Restoration> {
    return this.run("restore", {}, [path]);
  }

  /** Collects one store, and lists what is left. */
  storeBoot(
    store: string,
    options: { newest?: number; dryRun?: boolean; timeout?: string } = {},
  ): Promise<Boot> {
    return this.run("store boot", options, [store]);
  }

  /** Runs any command with `--json`. The option `olderThan` becomes `--older-than`. */
  run<T = unknown>(command: string, options: object = {}, operands: readonly string[] = []) {
    const { config, with: added } = this.#settings;
    const named = [...flags({ json: true, config, with: added }), ...flags(options)];
    return run([...command.split(" "), ...named, "--", ...operands], this.#settings) as Promise<T>;
  }
}

/** A value is joined to its flag, so that it cannot be read as another. */
function flags(options: object): string[] {
  return Object.entries(options).flatMap(([name, given]) => {
    const flag = `--${name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
    // To the program, no `--only` means every kind.
    if (name === "only" && given?.length === 0) throw new GleanerError("usage", "only is empty");
    const values = [given].flat().filter((value) => (value ?? false) !== false);
    return values.map((value) => (value === true ? flag : `${flag}=${value}`));
  });
}

/** To the program no path means everywhere, which a list that came out empty must never mean. */
function paths(where: Where): readonly string[] {
  if (where === null) return [];
  if (!where?.length) throw new GleanerError("usage", "no path is given", "null means everywhere");
  return [where].flat();
}
