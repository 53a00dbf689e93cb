/** What `zabra help COMMAND` says after the options. The manual leaves these details to it. */
export const DETAILS: Readonly<Record<string, string>> = {
  server: `
Without a config, the data is in ./zabra-data/standalone. SIGTERM and SIGINT stop the server
cleanly. SIGQUIT logs its role, memory and metrics. SIGUSR1 and SIGUSR2 are ignored, and so
is SIGHUP unless the output is a terminal.`,
  cluster: `
Each member is a process, with its zooN.cfg, zooN.log and dataN/ in the directory. Every
four-letter word is enabled. A later run with as many members resumes from there, and keeps
the keys that you have added.`,
  check: `
It reads the config, the JAAS file, the TLS stores and the data as a start would, and changes
nothing. Run it as the server's user, with room for a second copy of the tree in memory. It
also fails if that user cannot write to the data, or if the server cannot use its addresses.

  Ignored:  a setting that has no meaning here
  Warning:  an unknown or unsupported setting, or something that a start would mend
  Refused:  a setting that would stop the start, or a repair under way (exit status 1)
  Damage:   data that would stop the start, or a tree that fails its digest (exit status 1)`,
  inspect: `
Text shows the first 100 characters of each value. JSON has all of it, in "data" if it is
UTF-8 and otherwise in "dataBase64", and "type" is txn, session, node or summary. A damaged
file gives exit status 1, after the txns that come before the damage.`,
  backup: `
The file is verified and synced before it gets its name. Without --overwrite, an old backup
is kept if it has a later zxid, is of another history or cannot be read, or if the server has
none of its nodes. A tree that fails its digest replaces none, and gives exit status 2.

--at, --before and --allow-stale build the tree from the member's files, and need as much
memory as the server. Times are by the leader's clock, and local if they have no zone. A
moment before the oldest snapshot is refused. So is one in a gap, where the member was sent
a snapshot in place of txns: try another member.`,
  restore: `
It refuses a damaged file, and a directory that has data. It also refuses while any member
accepts a connection, because one restored member would erase the data of the others.

The first leader takes its epoch from the clock, as the seconds since 2020. Give --epoch if
that leader will be ZooKeeper, or if that number may not be above the ensemble's epoch. That
epoch is the top 32 bits of the Zxid that srvr prints.`,
  repair: `
It deletes nothing, and you may remove set-aside-N once the member has synced. Start the
member with Zabra, because ZooKeeper would let it vote. It refuses a running member, a
standalone server, and a member without which the others are no quorum.`,
  history: `
A line has the time, zxid, session, client's address, operation and path, and the cause of a
delete that no client asked for. Failed writes and data are left out. The history reaches back
to the oldest log, which may be ZooKeeper's. Only a member that a client connected to knows
its address, and it keeps at least the last 130,000.`,
  export: `
An export of / leaves out /zookeeper. From a server, it needs the right to read every node, and
admin where an ACL has a digest. From a backup, it needs memory for the whole tree.`,
  import: `
It exits with 2 if it has skipped a node or a counter. Missing parents of --to are made open
to anyone. For nodes over 1 MiB, set CLIENT_JVMFLAGS=-Djute.maxbuffer=BYTES.

A protected node has one more ACL entry, for the importer alone, until its subtree is in place.
Without --auth that is the digest user zabra-import, whose password is kept in
~/.zabra_import_password. After an interruption, run it again with the same identity.

A sequence counter is raised by creating and deleting a child within a multi. Each step fires
the parent's watches, and adds about 150 bytes to the log. Numbered children count as steps
too, so after children 0 to 299 the next is 600.`,
  recover: `
It keeps all that the survivor has logged, and makes its zoo.cfg's list the membership. If it
is interrupted, run it again. It refuses while this member and the running ones that may have
data are a quorum, but it cannot see a member that the network hides. A quorum of lost members
that comes back serves its own history until it hears from the survivor.`,
  "transfer-leader": `
The leader waits until its successor has every txn on disk. After 2 seconds an election decides
instead, and the command fails if that chooses another member than you named. It refuses an
observer, a member with no weight and one that is not in step. The leader, its successor and a
quorum must be Zabra.`,
  cli: `
Quote a word that has blanks, and put -- before data that starts with a dash. Lines that start
with # are skipped. Commands must be UTF-8. An ACL is scheme:id:cdrwa,... The prompt's history
is kept in ~/.zabra_history, without addauth lines.

Unlike in zkCli, a surplus word or an unclosed quote is an error, and greetings are printed
only on a terminal. Into a pipe or a file, get prints a value's exact bytes. Elsewhere, control
characters are escaped. An unknown command gives exit status 127.

In JSON, zxids and session ids are strings, data has an "encoding", and a failure is an "error".`,
  status: `
One running member is enough, because it names the others. A locked ensemble needs --auth for
that. The exit status is 1 if there is no leader, and 2 if a member is not known to serve.

A role is leader, follower, observer, standalone, looking (without a quorum), non-member, down
(no answer in 3 seconds) or unknown (its client port is not known). The lag is in txns, and is
approximate under load. A member that is looking shows the last epoch and zxid that it has.

JSON has server, role, epoch, zxid, lag, connections and perhaps note. What is not known is null.`,
  top: `
Each member counts for half a second, and reports its top 50. Pings and watch events are not
counted, a multi counts for its first path, and sequential nodes count together. A member needs
busy or cons in 4lw.commands.whitelist. One that does not answer is named, with exit status 2.

JSON has seconds, total, clients, paths and silent.`,
  "end-session": `
The session ends as if it had expired, so a lock's holder learns of its loss only afterwards.
Any Zabra member with a quorum can do it, but a local session must be ended on its own member.`,
  trace: `
The write is real. The servers need trac in 4lw.commands.whitelist, and report only the caller's
own write. A member that is down, is ZooKeeper or takes over 2 seconds is marked as not answering.`,
};
