import { withFile } from "../../base/files.ts";
import { counterOf, epochOf, isNextZxid, type Zxid } from "../../base/zxid.ts";
import type { DataDirectory, DataFile } from "../../core/storage/directory.ts";
import { LogReader } from "../../core/storage/log/reader.ts";
import type { Reader } from "../../protocol/jute.ts";
import { txnZxid } from "../../protocol/txn-header.ts";
import { isAfter, type Moment } from "./moment.ts";

export interface LoggedTxn {
  /** Lent until the next. */
  readonly txn: Reader;
  readonly zxid: Zxid;
  readonly file: DataFile;
  /** Where its record ends in the file. */
  readonly end: number;
}

export function follows(previous: Zxid, next: Zxid): boolean {
  return isNextZxid(epochOf(previous), counterOf(previous), epochOf(next), counterOf(next));
}

/** Each txn in the logs once, oldest first. With `from`, it begins at the log that holds that moment. */
export function* loggedTxns(directory: DataDirectory, from?: Moment): Generator<LoggedTxn> {
  const logs = directory.logs();
  const beginsBy = ({ path }: DataFile, moment: Moment): boolean =>
    withFile(directory.disk, path, "read", (file) => {
      const first = new LogReader(file, path).next();
      return first !== undefined && !isAfter(first, moment);
    });
  let last = -1n;
  for (const file of logs.slice(Math.max(0, from ? logs.findLastIndex((log) => beginsBy(log, from)) : 0))) {
    const handle = directory.disk.open(file.path, "read");
    try {
      const reader = new LogReader(handle, file.path);
      for (let txn = reader.next(); txn; txn = reader.next()) {
        const zxid = txnZxid(txn);
        if (zxid <= last) continue;
        last = zxid;
        yield { txn, zxid, file, end: reader.position };
      }
    } finally {
      handle.close();
    }
  }
}
