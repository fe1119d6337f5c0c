(** Configurations, and the steps between them. Any actor may step at any time. *)

From Heddle Require Export Memory.

(** * Launches *)

Record launch := Launched { lanes : nat; kernel_of : kernel; blocks : extents; arguments : list value }.

Definition volume (n : extents) : nat := n.1.1 * n.1.2 * n.2.
Definition extent (n : extents) (a : axis) : nat := match a with X => n.1.1 | Y => n.1.2 | Z' => n.2 end.
Definition stride (n : extents) (a : axis) : nat := match a with X => 1 | Y => n.1.1 | Z' => n.1.1 * n.1.2 end.
Definition coordinate (n : extents) (number : nat) (a : axis) : nat := (number / stride n a) `mod` extent n a.

(** The threads of a launch are numbered block by block, with [X] fastest. *)
Definition block_size (l : launch) : nat := volume (threads (kernel_of l)).
Definition thread_count (l : launch) : nat := volume (blocks l) * block_size l.
Definition block_of (l : launch) (t : nat) : nat := t / block_size l.
Definition in_block (l : launch) (t : nat) : nat := t `mod` block_size l.
Definition warp_of (l : launch) (t : nat) : nat := in_block l t / lanes l.
Definition lane_of (l : launch) (t : nat) : nat := in_block l t `mod` lanes l.

(** The narrowest group that has both threads. *)
Definition common (l : launch) (t u : nat) : level :=
  if decide (t = u) then Lane
  else if decide (block_of l t = block_of l u) then if decide (warp_of l t = warp_of l u) then Warp else Block
  else Grid.

Definition E_Id (l : launch) (t : nat) (i : id) : nat :=
  match i with
  | ThreadId a => coordinate (threads (kernel_of l)) (in_block l t) a
  | BlockId a => coordinate (blocks l) (block_of l t) a
  | Threads a => extent (threads (kernel_of l)) a
  | Blocks a => extent (blocks l) a
  | LaneId => lane_of l t
  | WarpId => warp_of l t
  end.

Definition E_Scratch (l : launch) (t n : nat) : option value :=
  '(s, p, τ, extents) ← scratch (kernel_of l) !! n;
  Some (Ref p (Buffer s (match s with Shared => block_of l t | Local => t | _ => 0 end) n τ extents)).

Definition context_of (l : launch) (t : nat) : context := λ g,
  match g with
  | Id i => Scalar I32 (Z.of_nat (E_Id l t i))
  | Argument n => default Unit (arguments l !! n)
  | Scratch n => default Unit (E_Scratch l t n)
  end.

Definition host_context : context := λ _, Unit.

Definition type_of (v : value) : type :=
  match v with Unit => TUnit | Scalar τ _ => TScalar τ | Ref p b => TBuffer (space_of b) p (element b) (length (shape b)) end.

(** An argument at its parameter's type. Here [Mut] and [Checked] convert into each other. *)
Definition pass (v : value) (T : type) : fallible value :=
  match v, T with
  | Scalar τ _, TScalar σ => require τ = σ else Stuck WrongType; Ok v
  | Ref p b, TBuffer s p' τ rank =>
      require space_of b = s ∧ (s = Global ∨ s = Constant) else Stuck WrongSpace;
      require p' = ReadOnly ∨ p ≠ ReadOnly else Stuck WrongPermission;
      require element b = τ ∧ length (shape b) = rank else Stuck WrongType;
      Ok (Ref p' b)
  | _, _ => Failed (Stuck WrongType)
  end.

Fixpoint pass_all (vs : list value) (Ts : list type) : fallible (list value) :=
  match vs, Ts with
  | [], [] => Ok []
  | v :: vs, T :: Ts => v ← pass v T; vs ← pass_all vs Ts; Ok (v :: vs)
  | _, _ => Failed (Stuck WrongType)
  end.

Definition aliases (v w : value) : bool :=
  match v, w with Ref p b, Ref p' b' => bool_decide (b = b' ∧ (p ≠ ReadOnly ∨ p' ≠ ReadOnly)) | _, _ => false end.

(** No buffer that the launch may write is given twice. *)
Fixpoint unaliased (vs : list value) : bool :=
  match vs with [] => true | v :: vs => negb (existsb (aliases v) vs) && unaliased vs end.

Definition fits (blocks : Z) (threads : nat) : Prop := (0 ≤ blocks ∧ blocks * Z.of_nat threads ≤ i32_max)%Z.

Definition prepare (P : program) (n : nat) (vs : list value) : fallible launch :=
  match kernels P !! n with
  | Some k =>
      grid ← numbers I32 (dimensions k) (take (dimensions k) vs);
      vs ← pass_all (drop (dimensions k) vs) (parameters k);
      let '(x, y, z) := (nth 0 grid 1%Z, nth 1 grid 1%Z, nth 2 grid 1%Z) in
      require fits x (extent (threads k) X) ∧ fits y (extent (threads k) Y) ∧ fits z (extent (threads k) Z') ∧
              fits (x * y * z)%Z (volume (threads k)) else Trap BadLaunch;
      require unaliased vs = true else Trap Alias;
      Ok (Launched (warp_size P) k (Z.to_nat x, Z.to_nat y, Z.to_nat z) vs)
  | None => Failed (Stuck WrongType)
  end.

(** * Races *)

(** Program order, or a barrier that both threads took part in, puts the first access before the second. *)
Definition before (l : launch) (earlier now : stamp) : Prop :=
  let ℓ := common l earlier.1 now.1 in ℓ = Lane ∨ time ℓ earlier.2 < time ℓ now.2.

Definition races_with_nothing (l : launch) (H : history) (c : cell) (k : kind) (now : stamp) : Prop :=
  ∀ k' earlier, conflict k k' → earlier ∈ recorded H c k' → before l earlier now.

(** * Meetings *)

Inductive group := TheBlock (block : nat) | TheWarp (block warp : nat).

Definition level_of (g : group) : level := match g with TheBlock _ => Block | TheWarp _ _ => Warp end.

Definition inside (l : launch) (g : group) (t : nat) : Prop :=
  match g with TheBlock b => block_of l t = b | TheWarp b w => block_of l t = b ∧ warp_of l t = w end.

#[export] Instance inside_dec l g t : Decision (inside l g t).
Proof. destruct g; simpl; apply _. Defined.

Definition whole (l : launch) (g : group) : Prop :=
  match g with TheBlock _ => True | TheWarp _ w => S w * lanes l ≤ block_size l end.

(** What a lane gets from a meeting, given what each lane offers. *)
Definition received (m : meeting) (offers : list Z) (lane : nat) (own n : Z) : value :=
  let from τ (other : Z) :=
    Scalar τ (if decide (0 ≤ other < Z.of_nat (length offers))%Z then nth (Z.to_nat other) offers 0%Z else own) in
  match m with
  | Sync | SyncWarp => Unit
  | Exchange Ballot _ => Scalar U64 (foldr (λ vote votes, Z.b2z (negb (vote =? 0)) + 2 * votes)%Z 0%Z offers `mod` 2 ^ 64)
  | Exchange Shuffle τ => Scalar τ (nth (Z.to_nat (n `mod` Z.of_nat (length offers))) offers 0%Z)
  | Exchange ShuffleDown τ => from τ (Z.of_nat lane + n)%Z
  | Exchange ShuffleUp τ => from τ (Z.of_nat lane - n)%Z
  | Exchange ShuffleXor τ => from τ (Z.lxor (Z.of_nat lane) n)
  end.

Section machine.
Context `{Arithmetic}.

Definition status_of (l : launch) (t : nat) (th : thread) : status := look OnDevice (context_of l t) th.

(** Where the threads of a group are, in their order. *)
Definition members (l : launch) (g : group) (ths : list thread) : list status :=
  omap (λ s, s) (imap (λ t th, if decide (inside l g t) then Some (status_of l t th) else None) ths).

Definition offer_of (s : status) : Z := match s with Asks _ (Wait _ z _) => z | _ => 0%Z end.

Definition wake (l : launch) (offers : list Z) (t : nat) (th : thread) : thread :=
  match status_of l t th with
  | Asks _ (Wait m z n) => resume th (Wait m z n) (received m offers (lane_of l t) z n)
  | _ => th
  end.

Definition release (l : launch) (g : group) (ths : list thread) : list thread :=
  let offers := offer_of <$> members l g ths in
  imap (λ t th, if decide (inside l g t) then wake l offers t th else th) ths.

(** The group has threads, and all of them are at this meeting, in these iterations. *)
Definition all_meet (l : launch) (g : group) (ths : list thread) (m : meeting) (p : position) : Prop :=
  (∃ t, t < length ths ∧ inside l g t) ∧
  ∀ t th, ths !! t = Some th → inside l g t → ∃ z n, asks OnDevice (context_of l t) th p (Wait m z n).

(** * Configurations *)

(** The launch in progress. Its threads all exist from its beginning to its end, so E-Start and E-Retire are no steps. *)
Record grid := InProgress { launch_of : launch; pool : list thread; history_of : history; device_store : store }.

Inductive activity := Idle (σ : store) | Busy (g : grid).

Record host := HostState { host_thread : thread; allocated : nat; host_store : store }.

Record config := Config { host_of : host; queue : list launch; device : activity }.

Inductive worker := OneThread (t : nat) | Together (g : group).
Inductive actor := TheHost | TheQueue | Worker (w : worker).

Definition initial (P : program) : config := Config (HostState (start (main P)) 0 ∅) [] (Idle ∅).

(** E-Finish: the run has ended with a value. *)
Definition finished (c : config) : Prop := ended (host_thread (host_of c)) ∧ queue c = [] ∧ ∃ σ, device c = Idle σ.

(** * Steps *)

Inductive grid_reduces : worker → grid → grid → Prop :=
  | E_Control l ths H σ t th th' :
      ths !! t = Some th → moves (context_of l t) th th' →
      grid_reduces (OneThread t) (InProgress l ths H σ) (InProgress l (<[t := th']> ths) H σ)
  | E_Compute l ths H σ t th p v :
      ths !! t = Some th → asks OnDevice (context_of l t) th p (Give v) →
      grid_reduces (OneThread t) (InProgress l ths H σ) (InProgress l (<[t := resume th (Give v) v]> ths) H σ)
  (** The second half of E-Load, E-Store and E-Rmw. *)
  | E_Access l ths H σ t th p a q c v z :
      ths !! t = Some th → asks OnDevice (context_of l t) th p (Access a q c) →
      races_with_nothing l H c (kind_of a) (t, clock_of (log_of th)) →
      act a (element c.1) (contents σ c) = Some (v, z) →
      grid_reduces (OneThread t) (InProgress l ths H σ)
        (InProgress l (<[t := resume th (Access a q c) v]> ths) (record c (kind_of a) (t, clock_of (log_of th)) H) (put c z σ))
  (** E-Sync, E-SyncWarp and E-Exchange. *)
  | E_Sync l ths H σ g m p :
      scope m = level_of g → whole l g → all_meet l g ths m p →
      grid_reduces (Together g) (InProgress l ths H σ) (InProgress l (release l g ths) H σ).

(** The steps of the host that the device has no part in. *)
Inductive host_reduces : host → host → Prop :=
  | E_HostControl th th' n σ : moves host_context th th' → host_reduces (HostState th n σ) (HostState th' n σ)
  | E_HostCompute th n σ p v :
      asks OnHost host_context th p (Give v) → host_reduces (HostState th n σ) (HostState (resume th (Give v) v) n σ)
  | E_HostAccess th n σ p a q c v z :
      asks OnHost host_context th p (Access a q c) → act a (element c.1) (contents σ c) = Some (v, z) →
      host_reduces (HostState th n σ) (HostState (resume th (Access a q c) v) n (put c z σ))
  | E_Fresh th n σ p s q τ extents :
      asks OnHost host_context th p (Allocate s q τ extents) →
      host_reduces (HostState th n σ)
        (HostState (resume th (Allocate s q τ extents) (Ref q (Buffer s 0 (S n) τ extents))) (S n) σ).

(** The host's store and the device's after a copy. *)
Definition transfer (to : buffer) (from : source) (σh σd : store) : store * store :=
  let cells := match from with
    | FromBuffer b => entries (if decide (space_of b = Host) then σh else σd) b
    | FromArray data => list_to_map (zip (all_indices (shape to)) data)
    end in
  if decide (space_of to = Host) then (<[to := cells]> σh, σd) else (σh, <[to := cells]> σd).

Definition begin (l : launch) (σ : store) : grid :=
  InProgress l (replicate (thread_count l) (start (kernel_code (kernel_of l)))) ∅ σ.

(** [Shared] and [Local] buffers end with their launch. *)
Definition without_scratch (σ : store) : store := filter (λ entry, is_scratch (space_of entry.1) = false) σ.

Inductive reduces (P : program) : actor → config → config → Prop :=
  | E_Host h h' Q d : host_reduces h h' → reduces P TheHost (Config h Q d) (Config h' Q d)
  | E_Launch th n σ Q d p k vs l :
      asks OnHost host_context th p (Enqueue k vs) → prepare P k vs = Ok l →
      reduces P TheHost (Config (HostState th n σ) Q d)
        (Config (HostState (resume th (Enqueue k vs) Unit) n σ) (Q ++ [l]) d)
  (** The second half of E-Copy, which waits for every launch. *)
  | E_Transfer th n σh σd p to from σh' σd' :
      asks OnHost host_context th p (Transfer to from) → transfer to from σh σd = (σh', σd') →
      reduces P TheHost (Config (HostState th n σh) [] (Idle σd))
        (Config (HostState (resume th (Transfer to from) Unit) n σh') [] (Idle σd'))
  | E_Begin h l Q σ : reduces P TheQueue (Config h (l :: Q) (Idle σ)) (Config h Q (Busy (begin l σ)))
  | E_End h Q g :
      Forall ended (pool g) → reduces P TheQueue (Config h Q (Busy g)) (Config h Q (Idle (without_scratch (device_store g))))
  | E_Device h Q w g g' : grid_reduces w g g' → reduces P (Worker w) (Config h Q (Busy g)) (Config h Q (Busy g')).

Definition leads_to (P : program) : relation config := rtc (λ c c', ∃ a, reduces P a c c').

Definition reachable (P : program) (c : config) : Prop := leads_to P (initial P) c.

End machine.
