import { sha256 } from '../api/json.js';
import type { Problem } from '../api/reasons.js';
import { timestamp } from '../api/conditions.js';
import { afterForeignWrite, deletesResumeAt, isCurrent, writesResumeAt, type Contention } from './contention.js';

const MAX_UNCONFIRMED = 8;

/** Another controller writes the inventory too, and this one is backing off. */
export class RecordContended extends Error {
  get problem(): Problem {
    return { reason: 'Conflict', message: this.message };
  }
}

/** Notices when someone else writes one set's inventory in one cluster. Contents are the Secret's data, or "" for none. */
export class ForeignWriteDetector {
  /** The content that was last there for certain, and those sent since, which may have arrived. */
  private known: string[] = [];
  private contention: Contention | undefined;

  /** Nothing watches the inventory, so it must be read often while this holds. */
  get isContended(): boolean {
    return isCurrent(this.contention, Date.now());
  }

  get holdsDeletes(): boolean {
    return this.contention !== undefined && Date.now() < deletesResumeAt(this.contention);
  }

  read(content: string): void {
    const digest = sha256(content);
    if (this.known.includes(digest)) return;
    if (this.known.length > 0) this.contention = afterForeignWrite(this.contention, Date.now());
    this.known = [digest];
  }

  /** Throws a RecordContended while backing off. */
  beforeWrite(content: string): void {
    const resumeAt = this.contention ? writesResumeAt(this.contention) : 0;
    if (Date.now() < resumeAt) {
      throw new RecordContended(
        `Another controller, such as that of a second management cluster, keeps this set on this cluster in another state. ` +
          `Nothing is written before ${timestamp(new Date(resumeAt))}. Pause the Cluster in one of them`,
      );
    }
    this.known = [...this.known.slice(0, 1), ...this.known.slice(1).slice(-MAX_UNCONFIRMED), sha256(content)];
  }

  wrote(content: string): void {
    this.known = [sha256(content)];
    if (this.contention) this.contention.answered = true;
  }
}
