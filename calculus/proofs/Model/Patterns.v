(** How an integer differs between the lanes of one warp, and what each operation makes of that.

    These are the definitions of [calculus/src/typing/levels/patterns.rs] and [integers.rs], which explain them. *)

From Heddle Require Export Machine Ranges.

Local Open Scope Z_scope.

(** * Patterns *)

Record vector := Vector { along_x : Z; along_y : Z; along_z : Z }.

Definition vector_of (f : axis → Z) : vector := Vector (f X) (f Y) (f Z').
Definition along (v : vector) (a : axis) : Z := match a with X => along_x v | Y => along_y v | Z' => along_z v end.
Definition dot (v w : vector) : Z := along_x v * along_x w + along_y v * along_y w + along_z v * along_z w.
Definition flat : vector := Vector 0 0 0.

Record pattern := Pattern { period : Z; residue : Z; slopes : vector; slack : Z }.

#[export] Instance vector_eq_dec : EqDecision vector.   Proof. solve_decision. Defined.
#[export] Instance pattern_eq_dec : EqDecision pattern. Proof. solve_decision. Defined.

(** Two numbers are within the slack of one base. *)
Definition near (p : pattern) (z1 z2 : Z) : Prop :=
  ∃ base, (period p | base - residue p) ∧ base ≤ z1 ≤ base + slack p ∧ base ≤ z2 ≤ base + slack p.

(** What a pattern says of its values in two lanes with these coordinates. *)
Definition follows (t1 t2 : vector) (p : pattern) (z1 z2 : Z) : Prop := near p (z1 - dot (slopes p) t1) (z2 - dot (slopes p) t2).

Definition largest : Z := 1073741824.

Definition aligned (m w : Z) : pattern := Pattern m 0 flat w.
Definition agreed : pattern := aligned 1 0.
Definition exactly (z : Z) : pattern :=
  if decide (Z.abs z ≤ largest) then Pattern 0 z flat 0 else Pattern largest (z `mod` largest) flat 0.

Definition is_agreed (p : pattern) : bool := bool_decide (slopes p = flat ∧ slack p = 0).
Definition constant_of (p : pattern) : option Z := if is_agreed p && (period p =? 0) then Some (residue p) else None.
Definition divisor_of (p : pattern) : Z := Z.gcd (period p) (residue p).

Definition up_to (p : pattern) (step : Z) : pattern :=
  let m := Z.gcd (period p) step in Pattern m (residue p `mod` m) (slopes p) (slack p).

Definition small (p : pattern) : option pattern :=
  let fits z := Z.abs z <=? largest in
  if fits (slack p) && fits (along_x (slopes p)) && fits (along_y (slopes p)) && fits (along_z (slopes p))
  then Some (up_to p (if fits (if period p =? 0 then residue p else period p) then 0 else largest))
  else None.

Definition join_patterns (p q : pattern) : option pattern :=
  if decide (slopes p = slopes q ∧ slack p = slack q) then Some (up_to p (Z.gcd (period q) (residue p - residue q))) else None.

Definition added (p q : pattern) : pattern :=
  Pattern (Z.gcd (period p) (period q)) (residue p + residue q)
    (vector_of (λ a, along (slopes p) a + along (slopes q) a)) (slack p + slack q).

Definition scaled (p : pattern) (c : Z) : pattern :=
  Pattern (period p * Z.abs c) (residue p * c + slack p * (c `min` 0)) (vector_of (λ a, along (slopes p) a * c)) (slack p * Z.abs c).

Definition sum_pattern (p q : pattern) : option pattern := small (added p q).
Definition difference_pattern (p q : pattern) : option pattern := sum_pattern p (scaled q (-1)).

Definition product_pattern (p q : pattern) : option pattern :=
  match constant_of p, constant_of q with
  | _, Some c => small (scaled p c)
  | Some c, _ => small (scaled q c)
  | _, _ =>
      if is_agreed p && is_agreed q
      then small (Pattern (Z.gcd (period p * divisor_of q) (period q * residue p)) (residue p * residue q) flat 0)
      else None
  end.

Inductive on_each_bit := BitAnd | BitOr | BitXor.

(** * A block and its warps *)

Section warps.
Context (W : Z) (n : extents).

Definition threads_along (a : axis) : Z := Z.of_nat (extent n a).
Definition step_along (a : axis) : Z := Z.of_nat (stride n a).
Definition threads_in_all : Z := Z.of_nat (volume n).

Definition strides : vector :=
  vector_of (λ a, if decide (threads_along a = 1 ∨ step_along a `mod` W = 0) then 0 else step_along a).

Definition number_pattern : pattern := if decide (threads_in_all ≤ W) then aligned 0 (threads_in_all - 1) else aligned W (W - 1).

Definition coordinate_pattern (a : axis) : pattern :=
  let rows := W / step_along a in
  if decide (W `mod` step_along a = 0 ∧ rows < threads_along a ∧
             (step_along a * threads_along a = threads_in_all ∨ threads_along a `mod` rows = 0))
  then aligned rows (rows - 1) else aligned 0 (threads_along a - 1).

Definition thread_pattern (a : axis) : pattern :=
  if along strides a =? 0 then agreed
  else Pattern 0 0 match a with X => Vector 1 0 0 | Y => Vector 0 1 0 | Z' => Vector 0 0 1 end 0.

Definition lane_pattern : pattern := Pattern (period number_pattern) 0 strides 0.

Definition settled (p : pattern) : pattern :=
  let rest := Pattern (period p) (residue p) flat (slack p) in
  let c := match filter (λ a, along strides a ≠ 0) [X; Y; Z'] with a :: _ => along (slopes p) a | [] => 0 end in
  let part a := scaled (coordinate_pattern a) (along (slopes p) a) in
  if decide (slopes p = vector_of (λ a, along strides a * c)) then added rest (scaled number_pattern c)
  else added (added (added rest (part X)) (part Y)) (part Z').

Definition is_within_step (p : pattern) (step : Z) : bool :=
  let q := up_to (settled p) step in
  if period q =? 0 then (0 <=? residue q) || (residue q + slack q <? 0) else residue q + slack q <? period q.

Definition floor_pattern (p : pattern) (d : Z) : option pattern :=
  let q := settled p in
  if period q `mod` d =? 0 then small (Pattern (period q / d) (residue q / d) flat ((residue q `mod` d + slack q) / d))
  else if is_within_step p d then Some agreed else None.

Definition bitwise_pattern (op : on_each_bit) (p mask : pattern) : option pattern :=
  let step := 2 ^ Z.log2_up (slack (settled p) + 1) in
  let low_bits := residue mask `mod` step in
  let keeps := if low_bits =? match op with BitAnd => step - 1 | _ => 0 end then up_to p step else aligned step (step - 1) in
  if is_agreed mask && (period mask `mod` step =? 0) && is_within_step p step then
    small match op with
    | BitAnd => if low_bits =? 0 then aligned (Z.gcd (divisor_of mask) largest) 0 else keeps
    | BitOr => if low_bits =? step - 1 then Pattern step low_bits flat 0 else keeps
    | BitXor => keeps
    end
  else None.

End warps.

(** * Integers *)

Inductive magnitude := AnySize | Natural | UpTo (bound : Z).

Definition sized (s : magnitude) (z : Z) : Prop :=
  match s with AnySize => True | Natural => 0 ≤ z | UpTo bound => 0 ≤ z ≤ bound ∧ bound ≤ i32_max end.

Record integer := Integer { magnitude_of : magnitude; pattern_of : option pattern }.

#[export] Instance magnitude_eq_dec : EqDecision magnitude. Proof. solve_decision. Defined.
#[export] Instance integer_eq_dec : EqDecision integer.     Proof. solve_decision. Defined.

Definition at_most (bound : Z) : magnitude := if bound <? 0 then AnySize else if i32_max <? bound then Natural else UpTo bound.
Definition natural_if (b : bool) : magnitude := if b then Natural else AnySize.

Definition nothing : integer := Integer AnySize None.
Definition constant_integer (z : Z) : integer := Integer (at_most z) (Some (exactly z)).

Definition is_natural (i : integer) : bool := match magnitude_of i with AnySize => false | _ => true end.
Definition is_uniform (i : integer) : bool := from_option is_agreed false (pattern_of i).
Definition as_constant (i : integer) : option Z := pattern_of i ≫= constant_of.
Definition as_positive (i : integer) : option Z := d ← as_constant i; if 0 <? d then Some d else None.
Definition as_power (i : integer) : option Z := c ← as_constant i; if decide (0 ≤ c ≤ 30) then Some (2 ^ c) else None.

Definition is_signed (τ : scalar) : bool := negb (least τ =? 0).

Definition completed (τ : scalar) (is_shared : bool) (i : integer) : integer :=
  Integer (if is_signed τ || is_natural i then magnitude_of i else Natural)
    (if is_shared && negb (is_uniform i) then Some agreed else pattern_of i).

Definition both (f : pattern → pattern → option pattern) (i j : integer) : option pattern :=
  p ← pattern_of i; q ← pattern_of j; f p q.

Definition join_integers (i j : integer) : integer :=
  Integer (if decide (magnitude_of i = magnitude_of j) then magnitude_of i else natural_if (is_natural i && is_natural j))
    (both join_patterns i j).

Definition combined (f : Z → Z → Z) (i j : integer) : magnitude :=
  match magnitude_of i, magnitude_of j with
  | UpTo a, UpTo b => at_most (f a b)
  | _, _ => natural_if (is_natural i && is_natural j)
  end.

Definition sum_of (i j : integer) : integer := Integer (combined Z.add i j) (both sum_pattern i j).
Definition product_of (i j : integer) : integer := Integer (combined Z.mul i j) (both product_pattern i j).

Definition difference_of (i j : integer) : integer :=
  Integer match as_constant i, magnitude_of j with
          | Some c, UpTo bound => if bound <=? c then at_most c else AnySize
          | _, _ => AnySize
          end (both difference_pattern i j).

(** A counter's next value, were it not to stop at [i32_max]. Its step is positive. *)
Definition advanced (i j : integer) : integer := Integer (natural_if (is_natural i)) (both sum_pattern i j).

Definition only_if (test : pattern → bool) (p : option pattern) : option pattern := q ← p; if test q then Some q else None.

Definition either_of (natural : bool) (i j : integer) : integer := Integer (natural_if natural) (only_if is_agreed (both join_patterns i j)).
Definition truth_of (is_shared : bool) : integer := Integer AnySize (if is_shared then Some agreed else None).

Section integers.
Context (W : Z) (n : extents).

(** A block that is far larger than any machine's has no patterns. *)
Definition has_patterns : Prop := 0 < W ∧ threads_in_all n ≤ largest.

Definition id_integer (i : id) : integer :=
  match i with
  | ThreadId a => Integer (at_most (threads_along n a - 1)) (Some (thread_pattern W n a))
  | LaneId => Integer (at_most (W - 1)) (Some (lane_pattern W n))
  | WarpId => Integer (at_most ((threads_in_all n - 1) / W)) None
  | BlockId a => Integer (at_most (i32_max / threads_along n a - 1)) None
  | Blocks a => Integer (at_most (i32_max / threads_along n a)) None
  | Threads a => constant_integer (threads_along n a)
  end.

Definition wrapped (i : integer) : integer :=
  match magnitude_of i with
  | UpTo _ => i
  | _ => Integer AnySize ((λ p, up_to p largest) <$> only_if (λ p, is_within_step W n p largest) (pattern_of i))
  end.

Definition fitted (τ : scalar) (i : integer) : integer := if is_signed τ then i else wrapped i.

Definition floor_of (i : integer) (d : Z) : integer :=
  Integer match magnitude_of i with UpTo bound => UpTo (bound / d) | other => other end (p ← pattern_of i; floor_pattern W n p d).

Definition quotient_of (i j : integer) : integer :=
  match as_positive j with
  | Some d => floor_of i d
  | None =>
      Integer (natural_if (is_natural j))
        (both (λ p q, if is_agreed q && is_within_step W n p (divisor_of q) then Some agreed else None) i j)
  end.

Definition remainder_of (i j : integer) : integer :=
  Integer (from_option (λ d, at_most (d - 1)) Natural (as_positive j))
    (if is_uniform (quotient_of i j) then pattern_of (difference_of i (product_of (quotient_of i j) j)) else None).

Definition bitwise_of (op : on_each_bit) (i j : integer) : integer :=
  Integer (natural_if match op with BitAnd => is_natural i || is_natural j | _ => is_natural i && is_natural j end)
    (if is_uniform j then both (bitwise_pattern W n op) i j else both (bitwise_pattern W n op) j i).

(** Whether the lanes agree on [i < j]. *)
Definition are_ordered (i j : integer) : bool := from_option (λ p, is_within_step W n p 0) false (both difference_pattern i j).

(** [δ] of U-Align. [τ] is the first operand's type, and an operation with one operand has it as both. *)
Definition prim_integer (f : prim) (τ : scalar) (i j : integer) : integer :=
  match f with
  | Add => fitted τ (sum_of i j)
  | Sub => fitted τ (difference_of i j)
  | Mul => fitted τ (product_of i j)
  | Negate => fitted τ (difference_of (constant_integer 0) i)
  | Not => fitted τ (difference_of (constant_integer (-1)) i)
  | Shl => from_option (λ d, wrapped (product_of i (constant_integer d))) nothing (as_power j)
  | Shr => from_option (floor_of i) nothing (as_power j)
  | Div => if is_natural i then quotient_of i j else nothing
  | Rem => if is_natural i then remainder_of i j else nothing
  | And => bitwise_of BitAnd i j
  | Or => bitwise_of BitOr i j
  | Xor => bitwise_of BitXor i j
  | Min => either_of (is_natural i && is_natural j) i j
  | Max => either_of (is_natural i || is_natural j) i j
  | Less | AtLeast => truth_of (are_ordered i j)
  | Greater | AtMost => truth_of (are_ordered j i)
  | Equal | Unequal => truth_of (is_uniform (difference_of i j))
  | Cast to =>
      if is_integer to
      then if (least τ + modulus τ <=? least to + modulus to) && (is_natural i || is_signed to) then i else wrapped i
      else nothing
  | _ => nothing
  end.

End integers.
