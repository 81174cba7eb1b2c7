// Finding the program, running it, and turning its answer into a value or an error.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { text } from "node:stream/consumers";
import type { Failed, Failure } from "./types/error.js";

export type FailureKind = Failure["kind"];

/** Gleaner refused a call, or failed at it. Decide by `kind`; the words may change. */
export class GleanerError extends Error {
  override readonly name = "GleanerError";
  readonly kind: FailureKind;
  readonly hint: string | null;
  /** The receipt or restoration of a call that ran, but failed in part. */
  readonly result: unknown;

  constructor(kind: FailureKind, message: string, hint?: string | null, result?: unknown) {
    super(message);
    this.kind = kind;
    this.hint = hint ?? null;
    this.result = result;
  }
}

/** The program that was installed with this package. */
export function programPath(): string {
  const name = `gleaner-cli-${process.platform}-${process.arch}`;
  try {
    return createRequire(import.meta.url).resolve(`${name}/gleaner`);
  } catch {
    const hint = "install gleaner-cli again, with its optional dependencies";
    throw new GleanerError("failed", `${name} is not installed`, hint);
  }
}

/** When a call is stopped. It then throws the kind `interrupted`, once the program has exited. */
export interface Limits {
  timeoutMs?: number;
  signal?: AbortSignal;
}

export interface Launch extends Limits {
  /** Another gleaner than the one in this package. */
  program?: string;
  cwd?: string;
  /** All of gleaner's variables, in place of this process's. */
  env?: Record<string, string | undefined>;
  /** Drop warnings and the output of rebuilds, which otherwise go to this process's stderr. */
  quiet?: boolean;
}

/** How the program ended. For `cache run` and `session run`, this is their command's. */
export interface Exit {
  /** `null` if a signal ended it. */
  status: number | null;
  stdout: string;
}

/** Throws the error that gleaner printed, if it printed one. */
export async function call(words: readonly string[], launch: Launch): Promise<Exit> {
  const stopped = new GleanerError("interrupted", "gleaner was stopped");
  if (launch.signal?.aborted) throw stopped;
  const child = spawn(launch.program ?? programPath(), words, {
    cwd: launch.cwd,
    env: launch.env,
    stdio: ["ignore", "pipe", launch.quiet ? "ignore" : "inherit"],
  });
  // On SIGTERM the program leaves each item whole or gone, and says which.
  const stop = () => child.kill("SIGTERM");
  const timer = launch.timeoutMs === undefined ? undefined : setTimeout(stop, launch.timeoutMs);
  launch.signal?.addEventListener("abort", stop);
  const [stdout, [status]] = await Promise.all([text(child.stdout), once(child, "close")])
    .catch((error: Error) => {
      throw new GleanerError("failed", `cannot run gleaner: ${error.message}`);
    })
    .finally(() => {
      clearTimeout(timer);
      launch.signal?.removeEventListener("abort", stop);
    });
  if (status === 0) return { status, stdout };
  const answer = parse(stdout);
  if (answer?.schema && answer.error?.kind) {
    const { schema: _, error, ...rest } = answer;
    const result = Object.keys(rest).length > 0 ? answer : undefined;
    throw new GleanerError(error.kind, error.message, error.hint, result);
  }
  if (child.killed) throw stopped;
  return { status, stdout };
}

export function answerOf({ status, stdout }: Exit): unknown {
  const answer = parse(stdout);
  if (answer && status === 0) return answer;
  throw new GleanerError("failed", `gleaner gave no answer (status ${status})`);
}

function parse(stdout: string): Partial<Failed> | undefined {
  try {
    return JSON.parse(stdout);
  } catch {
    return undefined;
  }
}
