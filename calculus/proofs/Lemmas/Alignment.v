(** Each operation on patterns is right: its result describes the values that two lanes of a warp compute. *)

From Coq Require Znumtheory Zpow_facts.
From Heddle Require Export Patterns Laws.

Local Open Scope Z_scope.

(** * Bases and slack *)

Lemma divide_either a b x y : (a | x) → (b | y) → (Z.gcd a b | x + y).
Proof. intros ??. apply Z.divide_add_r; [trans a | trans b]; auto using Z.gcd_divide_l, Z.gcd_divide_r. Qed.

Lemma divide_excess z m : (m | z - z `mod` m).
Proof. exists (z / m). pose proof (Z_div_mod_eq_full z m). lia. Qed.

Lemma near_equal p z1 z2 w1 w2 : near p z1 z2 → w1 = z1 → w2 = z2 → near p w1 w2.
Proof. by intros ? -> ->. Qed.

Lemma near_added p q a1 a2 b1 b2 : near p a1 a2 → near q b1 b2 → near (added p q) (a1 + b1) (a2 + b2).
Proof.
  intros (a & ? & ?) (b & ? & ?). exists (a + b). simpl. split; [|lia].
  replace (_ - _) with (a - residue p + (b - residue q)) by lia. by apply divide_either.
Qed.

Lemma near_scaled p c z1 z2 : near p z1 z2 → near (scaled p c) (z1 * c) (z2 * c).
Proof.
  intros (base & [q Hq] & ?). exists (base * c + slack p * (c `min` 0)). simpl.
  assert (base = q * period p + residue p) as -> by lia. destruct (decide (0 ≤ c)).
  - rewrite Z.min_r, Z.abs_eq by lia. split; [exists q; lia | nia].
  - rewrite Z.min_l, Z.abs_neq by lia. split; [exists (- q); lia | nia].
Qed.

Lemma near_up_to p step z1 z2 offset : near p z1 z2 → (step | offset) → near (up_to p step) (z1 + offset) (z2 + offset).
Proof.
  intros (base & ? & ?) ?. exists (base + offset). simpl. split; [|lia]. set (m := Z.gcd _ _).
  replace (_ - _) with (base - residue p + offset + (residue p - residue p `mod` m)) by lia.
  apply Z.divide_add_r; [by apply divide_either | apply divide_excess].
Qed.

Lemma near_aligned m w q z1 z2 : m * q ≤ z1 ≤ m * q + w → m * q ≤ z2 ≤ m * q + w → near (aligned m w) z1 z2.
Proof. intros. exists (m * q). split; [exists q; simpl; lia | done]. Qed.

Section patterns.
Context (t1 t2 : vector).
Notation follows := (follows t1 t2).

Lemma follows_flat p z1 z2 : slopes p = flat → follows p z1 z2 ↔ near p z1 z2.
Proof. unfold Patterns.follows, dot. intros ->. simpl. by rewrite !Z.mul_0_l, !Z.sub_0_r. Qed.

Lemma follows_shared m r z : (m | z - r) → follows (Pattern m r flat 0) z z.
Proof. intros. apply follows_flat; [done|]. exists z. simpl. split; [done | lia]. Qed.

Lemma follows_agreed z : follows agreed z z.
Proof. apply follows_shared, Z.divide_1_l. Qed.

Lemma follows_exactly z : follows (exactly z) z z.
Proof. unfold exactly. case_decide; apply follows_shared; [exists 0; lia | apply divide_excess]. Qed.

Lemma agreed_spec p z1 z2 : is_agreed p = true → follows p z1 z2 → z1 = z2 ∧ (period p | z1 - residue p).
Proof.
  intros [??]%bool_decide_eq_true. rewrite follows_flat by done. intros (base & ? & ?). assert (base = z1) as -> by lia. split; [lia | done].
Qed.

Lemma constant_spec p c z1 z2 : constant_of p = Some c → follows p z1 z2 → z1 = c ∧ z2 = c.
Proof.
  unfold constant_of. destruct (is_agreed p) eqn:?, (Z.eqb_spec (period p) 0); try done.
  intros [= <-] [? [q ?]]%agreed_spec; [|done]. nia.
Qed.

Lemma divisor_spec p z : (period p | z - residue p) → (divisor_of p | z).
Proof. intros. replace z with (z - residue p + residue p) by lia. by apply divide_either. Qed.

Lemma follows_moved p step z1 z2 offset : follows p z1 z2 → (step | offset) → follows (up_to p step) (z1 + offset) (z2 + offset).
Proof. intros. eapply near_equal; [by eapply near_up_to | simpl; lia..]. Qed.

Lemma follows_up_to p step z1 z2 : follows p z1 z2 → follows (up_to p step) z1 z2.
Proof. intros. rewrite <-(Z.add_0_r z1), <-(Z.add_0_r z2). auto using follows_moved, Z.divide_0_r. Qed.

Lemma follows_small p q z1 z2 : small p = Some q → follows p z1 z2 → follows q z1 z2.
Proof. unfold small. destruct (_ && _); [|done]. intros [= <-]. apply follows_up_to. Qed.

Lemma follows_join p q r z1 z2 : join_patterns p q = Some r → follows p z1 z2 ∨ follows q z1 z2 → follows r z1 z2.
Proof.
  unfold join_patterns. case_decide as Halike; [|done]. destruct Halike as [Hslopes Hslack].
  intros [= <-] [?|(base & ? & ?)]; [by apply follows_up_to|].
  eapply near_equal; [apply (near_up_to p _ (z1 - dot (slopes q) t1 - (base - residue p)) (z2 - dot (slopes q) t2 - (base - residue p)) (base - residue p))|..].
  - exists (residue p). split; [exists 0|]; lia.
  - replace (base - residue p) with (base - residue q + - (residue p - residue q)) by lia. apply divide_either; [done | by apply Z.divide_opp_r].
  - simpl. rewrite Hslopes. lia.
  - simpl. rewrite Hslopes. lia.
Qed.

Lemma follows_scaled p c z1 z2 : follows p z1 z2 → follows (scaled p c) (z1 * c) (z2 * c).
Proof. intros. eapply near_equal; [by apply near_scaled | unfold dot; simpl; lia..]. Qed.

Lemma follows_sum p q r a1 a2 b1 b2 : sum_pattern p q = Some r → follows p a1 a2 → follows q b1 b2 → follows r (a1 + b1) (a2 + b2).
Proof. intros. eapply follows_small, near_equal; [done | by apply near_added | unfold dot; simpl; lia..]. Qed.

Lemma follows_difference p q r a1 a2 b1 b2 :
  difference_pattern p q = Some r → follows p a1 a2 → follows q b1 b2 → follows r (a1 - b1) (a2 - b2).
Proof. intros. replace (a1 - b1) with (a1 + b1 * -1) by lia. replace (a2 - b2) with (a2 + b2 * -1) by lia. eauto using follows_sum, follows_scaled. Qed.

Lemma follows_product p q r a1 a2 b1 b2 :
  product_pattern p q = Some r → follows p a1 a2 → follows q b1 b2 → follows r (a1 * b1) (a2 * b2).
Proof.
  unfold product_pattern. intros Hr Ha Hb. destruct (constant_of q) eqn:Hq.
  { destruct (constant_spec _ _ _ _ Hq Hb) as [-> ->]. destruct (constant_of p); eauto using follows_small, follows_scaled. }
  destruct (constant_of p) eqn:Hp.
  { destruct (constant_spec _ _ _ _ Hp Ha) as [-> ->]. rewrite !(Z.mul_comm z). eauto using follows_small, follows_scaled. }
  destruct (is_agreed p) eqn:?, (is_agreed q) eqn:?; try done.
  apply agreed_spec in Ha as [<- [x Hx]], Hb as [<- Hb]; [|done..]. destruct (divisor_spec _ _ Hb) as [d Hd], Hb as [y Hy].
  apply (follows_small _ _ _ _ Hr), follows_shared.
  replace (_ - _) with ((a1 - residue p) * b1 + (b1 - residue q) * residue p) by lia.
  apply divide_either; [exists (x * d); rewrite Hx, Hd | exists y; rewrite Hy]; lia.
Qed.

(** * Two lanes of one warp *)

Context (W : Z) (n : extents).

(** [Geometry.v] shows this of any two lanes of a warp. *)
Record in_one_warp : Prop := {
  numbers_are_near : near (number_pattern W n) (dot (strides W n) t1) (dot (strides W n) t2);
  coordinates_are_near : ∀ a, near (coordinate_pattern W n a) (along t1 a) (along t2 a);
}.

Context (Hwarp : in_one_warp).

Lemma near_settled p z1 z2 : follows p z1 z2 → near (settled W n p) z1 z2.
Proof.
  intros Hp. assert (Hrest : near (Pattern (period p) (residue p) flat (slack p)) (z1 - dot (slopes p) t1) (z2 - dot (slopes p) t2)) by done.
  pose proof (λ a, near_scaled _ (along (slopes p) a) _ _ (coordinates_are_near Hwarp a)) as Hpart.
  unfold settled. generalize (match filter (λ a, along (strides W n) a ≠ 0) [X; Y; Z'] with a :: _ => along (slopes p) a | [] => 0 end).
  intros c. cbv zeta. destruct (decide _) as [Hslopes|].
  - eapply near_equal; [apply near_added, near_scaled, Hwarp; apply Hrest|..]; rewrite Hslopes; generalize (strides W n); unfold dot; simpl; lia.
  - eapply near_equal; [apply near_added; [apply near_added; [apply near_added|]|]; [apply Hrest | apply Hpart..] | unfold dot; simpl; lia..].
Qed.

Lemma within_step_spec p step z1 z2 edge :
  is_within_step W n p step = true → follows p z1 z2 → (step | edge) → z1 < edge ↔ z2 < edge.
Proof.
  intros Hwithin Hp%near_settled Hedge. apply (near_up_to _ step _ _ 0) in Hp as (base & [q Hq] & ?); [|apply Z.divide_0_r].
  unfold is_within_step in Hwithin. cbn [up_to period residue slack] in *. set (m := Z.gcd _ step) in *.
  assert (m | edge) as [k ->] by (etrans; [apply Z.gcd_divide_r | done]). assert (0 ≤ m) by apply Z.gcd_nonneg. clearbody m.
  destruct (Z.eqb_spec m 0) as [Hm|].
  - rewrite orb_true_iff, Z.leb_le, Z.ltb_lt in Hwithin. assert (q * m = 0 ∧ k * m = 0) by (rewrite Hm; lia). lia.
  - apply Z.ltb_lt in Hwithin. pose proof (Z.mod_pos_bound (residue (settled W n p)) m).
    assert (k * m ≤ q * m ∨ q * m + m ≤ k * m) by (destruct (decide (k ≤ q)); [left | right]; nia). lia.
Qed.

Lemma same_quotient p step z1 z2 d offset :
  is_within_step W n p step = true → follows p z1 z2 → 0 < d → (step | d) → (step | offset) → (z1 - offset) / d = (z2 - offset) / d.
Proof.
  intros Hwithin Hp ???. set (q := (z1 - offset) / d).
  assert (Hedge : ∀ k, z1 < offset + d * k ↔ z2 < offset + d * k) by eauto using within_step_spec, Z.divide_add_r, Z.divide_mul_l.
  pose proof (Hedge q). pose proof (Hedge (q + 1)). pose proof (Z_div_mod_eq_full (z1 - offset) d) as Hq. fold q in Hq.
  pose proof (Z.mod_pos_bound (z1 - offset) d). apply (Z.div_unique_pos _ _ _ (z2 - offset - d * q)); lia.
Qed.

Lemma same_floor p step z1 z2 d : is_within_step W n p step = true → follows p z1 z2 → 0 < d → (step | d) → z1 / d = z2 / d.
Proof. intros. rewrite <-(Z.sub_0_r z1), <-(Z.sub_0_r z2). eauto using same_quotient, Z.divide_0_r. Qed.

Lemma follows_floor p d r z1 z2 : floor_pattern W n p d = Some r → 0 < d → follows p z1 z2 → follows r (z1 / d) (z2 / d).
Proof.
  unfold floor_pattern. intros Hr ? Hp. destruct (Z.eqb_spec (period (settled W n p) `mod` d) 0) as [Hm|].
  2: { destruct (is_within_step _ _ _ _) eqn:?; simplify_eq. erewrite same_floor by done. apply follows_agreed. }
  eapply follows_small, follows_flat; [done..|]. apply near_settled in Hp as (base & [q Hq] & ?).
  destruct (settled W n p) as [m res ? w]. simpl in *. apply Z_div_exact_full_2 in Hm; [|lia].
  pose proof (Z_div_mod_eq_full res d). assert (Hbase : base = (q * (m / d) + res / d) * d + res `mod` d) by (rewrite Hm in Hq; lia).
  assert (Hbounds : ∀ z, base ≤ z ≤ base + w → q * (m / d) + res / d ≤ z / d ≤ q * (m / d) + res / d + (res `mod` d + w) / d).
  { intros z ?. pose proof (Z.mod_pos_bound res d). split; [apply Z.div_le_lower_bound; lia|].
    rewrite <-(Z.div_add_l _ d (_ + w)) by lia. apply Z.div_le_mono; lia. }
  exists (q * (m / d) + res / d). simpl. split; [exists q; lia | split; apply Hbounds; lia].
Qed.

(** * Bits *)

Definition on_bits (op : on_each_bit) : Z → Z → Z := match op with BitAnd => Z.land | BitOr => Z.lor | BitXor => Z.lxor end.

Ltac by_bits :=
  rewrite <-?Z.land_ones by done; apply Z.bits_inj'; intros;
  repeat rewrite ?Z.land_spec, ?Z.lor_spec, ?Z.lxor_spec; by repeat destruct (Z.testbit _ _).

Lemma split_bits op a b k : 0 ≤ k → on_bits op a b = 2 ^ k * on_bits op (a / 2 ^ k) (b / 2 ^ k) + on_bits op (a `mod` 2 ^ k) (b `mod` 2 ^ k) ∧
  0 ≤ on_bits op (a `mod` 2 ^ k) (b `mod` 2 ^ k) < 2 ^ k.
Proof.
  intros. replace (on_bits op (a `mod` 2 ^ k) (b `mod` 2 ^ k)) with (on_bits op a b `mod` 2 ^ k) by (destruct op; simpl; by_bits).
  replace (on_bits op (a / 2 ^ k) (b / 2 ^ k)) with (on_bits op a b / 2 ^ k).
  - split; [apply Z_div_mod_eq_full | by apply Z.mod_pos_bound, Z.pow_pos_nonneg].
  - rewrite <-!Z.shiftr_div_pow2 by done. destruct op; [apply Z.shiftr_land | apply Z.shiftr_lor | apply Z.shiftr_lxor].
Qed.

Lemma mask_of_ones a k : 0 ≤ k → Z.land (a `mod` 2 ^ k) (2 ^ k - 1) = a `mod` 2 ^ k ∧ Z.lor (a `mod` 2 ^ k) (2 ^ k - 1) = 2 ^ k - 1.
Proof. intros. rewrite Z.sub_1_r, <-Z.ones_equiv. split; by_bits. Qed.

Lemma land_keeps_zeros a b g : 0 ≤ g → (g | largest) → (g | b) → (g | Z.land a b).
Proof.
  intros ? Hg Hb. destruct (Zpow_facts.Zdivide_power_2 g 2 30) as [k ->]; [done | done | apply Znumtheory.prime_2 | done |].
  destruct (decide (0 ≤ k)); [|rewrite Z.pow_neg_r in Hg by lia; by apply Z.divide_0_l in Hg].
  destruct (split_bits BitAnd a b k) as [Hsplit _]; [done|]. simpl in Hsplit.
  rewrite Hsplit, (Znumtheory.Zdivide_mod b), Z.land_0_r, Z.add_0_r by done. apply Z.divide_factor_l.
Qed.

Lemma follows_bitwise op p mask r a1 a2 b1 b2 :
  bitwise_pattern W n op p mask = Some r → follows p a1 a2 → follows mask b1 b2 → follows r (on_bits op a1 b1) (on_bits op a2 b2).
Proof.
  unfold bitwise_pattern. generalize (Z.log2_up_nonneg (slack (settled W n p) + 1)). generalize (Z.log2_up (slack (settled W n p) + 1)).
  intros k Hk. cbv zeta. assert (0 < 2 ^ k) by (by apply Z.pow_pos_nonneg).
  destruct (is_agreed mask) eqn:?, (Z.eqb_spec (period mask `mod` 2 ^ k) 0) as [Hm|], (is_within_step _ _ _ _) eqn:?; try done.
  intros Hr Ha [<- Hb]%agreed_spec; [|done]. apply (follows_small _ _ _ _ Hr). clear Hr.
  assert (Hlow : residue mask `mod` 2 ^ k = b1 `mod` 2 ^ k).
  { apply Z.mod_divide in Hm; [|lia]. assert (2 ^ k | b1 - residue mask) as [q ?] by (by etrans).
    replace b1 with (residue mask + q * 2 ^ k) by lia. by rewrite Z_mod_plus_full. }
  assert (Hhigh : a2 / 2 ^ k = a1 / 2 ^ k) by (symmetry; by eapply same_floor).
  destruct (split_bits op a1 b1 k Hk) as [H1 ?], (split_bits op a2 b1 k Hk) as [H2 ?]. rewrite Hhigh in H2.
  set (high := on_bits op (a1 / 2 ^ k) _) in *. rewrite Hlow.
  assert (Hkeeps : follows (if b1 `mod` 2 ^ k =? match op with BitAnd => 2 ^ k - 1 | _ => 0 end then up_to p (2 ^ k) else aligned (2 ^ k) (2 ^ k - 1))
                     (on_bits op a1 b1) (on_bits op a2 b1)).
  { destruct (Z.eqb_spec (b1 `mod` 2 ^ k) match op with BitAnd => 2 ^ k - 1 | _ => 0 end) as [Hneutral|].
    2: { apply follows_flat; [done|]. apply (near_aligned _ _ high); lia. }
    assert (Hsame : ∀ a, on_bits op (a `mod` 2 ^ k) (b1 `mod` 2 ^ k) = a `mod` 2 ^ k).
    { intros a. rewrite Hneutral. destruct op; [by apply mask_of_ones | apply Z.lor_0_r | apply Z.lxor_0_r]. }
    rewrite Hsame in H1, H2. pose proof (Z_div_mod_eq_full a1 (2 ^ k)). pose proof (Z_div_mod_eq_full a2 (2 ^ k)) as Ha2. rewrite Hhigh in Ha2.
    eapply near_equal; [apply (follows_moved p (2 ^ k) a1 a2 (2 ^ k * (high - a1 / 2 ^ k))), Z.divide_factor_l; done | lia..]. }
  destruct op; [destruct (Z.eqb_spec (b1 `mod` 2 ^ k) 0) as [Hbits|] | destruct (Z.eqb_spec (b1 `mod` 2 ^ k) (2 ^ k - 1)) as [Hbits|] |];
    try done; cbn [on_bits] in *; rewrite Hbits in *.
  - rewrite Z.land_0_r in H1, H2. rewrite H2, <-H1. apply follows_shared. rewrite Z.sub_0_r.
    apply land_keeps_zeros; [apply Z.gcd_nonneg | apply Z.gcd_divide_r | etrans; [apply Z.gcd_divide_l | by apply divisor_spec]].
  - rewrite H1, H2, (proj2 (mask_of_ones a1 _ Hk)), (proj2 (mask_of_ones a2 _ Hk)). apply follows_shared. exists high. lia.
Qed.

(** * Integers *)

Record holds (i : integer) (z1 z2 : Z) : Prop := {
  first_sized : sized (magnitude_of i) z1;
  second_sized : sized (magnitude_of i) z2;
  both_follow : ∀ p, pattern_of i = Some p → follows p z1 z2;
}.

Lemma sized_at_most bound z : (0 ≤ bound → 0 ≤ z ≤ bound) → sized (at_most bound) z.
Proof. unfold at_most. destruct (Z.ltb_spec bound 0), (Z.ltb_spec i32_max bound); simpl; lia. Qed.

Lemma sized_natural_if b z : (b = true → 0 ≤ z) → sized (natural_if b) z.
Proof. destruct b; simpl; auto. Qed.

Lemma natural_spec i z : sized (magnitude_of i) z → is_natural i = true → 0 ≤ z.
Proof. unfold is_natural. destruct (magnitude_of i); simpl; lia. Qed.

(** Shows a size from the sizes of the operands, once the goal says that their signs suffice. *)
Ltac signs :=
  apply sized_natural_if; rewrite ?andb_true_iff, ?orb_true_iff;
  repeat match goal with H : sized (magnitude_of _) _ |- _ => pose proof (natural_spec _ _ H); clear H end.

Lemma holds_nothing z1 z2 : holds nothing z1 z2.
Proof. by split. Qed.

Lemma holds_constant z : holds (constant_integer z) z z.
Proof. split; [apply sized_at_most; lia.. | intros ? [= <-]; apply follows_exactly]. Qed.

Lemma uniform_spec i z1 z2 : is_uniform i = true → holds i z1 z2 → z1 = z2.
Proof. unfold is_uniform. intros ? [_ _ ?]. destruct (pattern_of i); [|done]. eapply agreed_spec; eauto. Qed.

Lemma as_constant_spec i c z1 z2 : as_constant i = Some c → holds i z1 z2 → z1 = c ∧ z2 = c.
Proof. intros (? & ? & ?)%bind_Some [_ _ ?]. eauto using constant_spec. Qed.

Lemma both_some f i j r : both f i j = Some r → ∃ p q, pattern_of i = Some p ∧ pattern_of j = Some q ∧ f p q = Some r.
Proof. intros (? & ? & (? & ? & ?)%bind_Some)%bind_Some. eauto. Qed.

Lemma only_if_some test p q : only_if test p = Some q → p = Some q ∧ test q = true.
Proof. intros (r & -> & ?)%bind_Some. destruct (test r) eqn:?; by simplify_eq. Qed.

Lemma sized_combined f i j a b :
  (∀ x y, 0 ≤ a ≤ x → 0 ≤ b ≤ y → 0 ≤ f a b ≤ f x y) → sized (magnitude_of i) a → sized (magnitude_of j) b → sized (combined f i j) (f a b).
Proof.
  intros Hf. unfold combined, is_natural. pose proof (Hf a b). destruct (magnitude_of i), (magnitude_of j); simpl; try lia.
  intros. apply sized_at_most. intros. apply Hf; lia.
Qed.

Section operands.
Context (i j : integer) (a1 a2 b1 b2 : Z) (Hi : holds i a1 a2) (Hj : holds j b1 b2).

Lemma holds_sum : holds (sum_of i j) (a1 + b1) (a2 + b2).
Proof. destruct Hi, Hj. split; [apply sized_combined; done || lia.. | intros ? (? & ? & ? & ? & ?)%both_some; eauto using follows_sum]. Qed.

Lemma holds_product : holds (product_of i j) (a1 * b1) (a2 * b2).
Proof.
  destruct Hi, Hj. split; [apply sized_combined; done || (clear; nia).. | intros ? (? & ? & ? & ? & ?)%both_some; eauto using follows_product].
Qed.

Lemma holds_difference : holds (difference_of i j) (a1 - b1) (a2 - b2).
Proof.
  pose proof (λ c H, as_constant_spec i c _ _ H Hi) as Hc. destruct Hi, Hj.
  split; [..|intros ? (? & ? & ? & ? & ?)%both_some; eauto using follows_difference]; simpl;
    destruct (as_constant i) as [c|], (magnitude_of j) as [| |bound]; try done; destruct (Hc c eq_refl), (Z.leb_spec bound c); try done;
    apply sized_at_most; simpl in *; lia.
Qed.

Lemma ordered_spec : are_ordered W n i j = true → a1 < b1 ↔ a2 < b2.
Proof.
  unfold are_ordered. destruct (both _ _ _) as [p|] eqn:Hp; [|done]. intros Hwithin.
  pose proof (within_step_spec _ _ _ _ 0 Hwithin (both_follow _ _ _ holds_difference _ Hp) (Z.divide_0_r _)). lia.
Qed.

Lemma holds_bitwise op : holds (bitwise_of W n op i j) (on_bits op a1 b1) (on_bits op a2 b2).
Proof.
  destruct Hi, Hj. split.
  1-2: destruct op; signs; simpl; rewrite ?Z.land_nonneg, ?Z.lor_nonneg, ?Z.lxor_nonneg; tauto.
  assert (Hcomm : ∀ a b, on_bits op a b = on_bits op b a) by (destruct op; [apply Z.land_comm | apply Z.lor_comm | apply Z.lxor_comm]).
  simpl. destruct (is_uniform j); [|rewrite (Hcomm a1), (Hcomm a2)]; intros ? (? & ? & ? & ? & ?)%both_some; eauto using follows_bitwise.
Qed.

Lemma follows_either f r natural :
  (∀ a b, f a b = a ∨ f a b = b) → pattern_of (either_of natural i j) = Some r → follows r (f a1 b1) (f a2 b2).
Proof.
  intros Hf [(p & q & Hp & Hq & Hr)%both_some ?]%only_if_some. destruct Hi as [_ _ Ha], Hj as [_ _ Hb].
  assert (follows r a1 a2 ∧ follows r b1 b2) as [Hra Hrb] by (split; apply (follows_join _ _ _ _ _ Hr); auto).
  destruct (agreed_spec r a1 a2) as [<- _], (agreed_spec r b1 b2) as [<- _]; try done. by destruct (Hf a1 b1) as [-> | ->].
Qed.

Lemma holds_floor d : 0 < d → holds (floor_of W n i d) (a1 / d) (a2 / d).
Proof.
  intros. assert (Hsize : ∀ z, sized (magnitude_of i) z → sized (magnitude_of (floor_of W n i d)) (z / d)).
  { intros z. simpl. destruct (magnitude_of i) as [| |bound]; simpl; [done | intros; by apply Z.div_pos |]. intros [[??] ?].
    split_and!; [by apply Z.div_pos | by apply Z.div_le_mono |]. apply Z.div_le_upper_bound; [done|]. unfold i32_max in *. lia. }
  destruct Hi. split; [auto.. | intros ? (? & ? & ?)%bind_Some; eauto using follows_floor].
Qed.

Lemma positive_spec d : as_positive j = Some d → 0 < d ∧ b1 = d ∧ b2 = d.
Proof. intros (c & Hc & ?)%bind_Some. destruct (Z.ltb_spec 0 c); simplify_eq. eauto using as_constant_spec. Qed.

Lemma holds_quotient : 0 ≤ a1 → 0 ≤ a2 → b1 ≠ 0 → b2 ≠ 0 → holds (quotient_of W n i j) (a1 `quot` b1) (a2 `quot` b2).
Proof.
  intros. unfold quotient_of. destruct (as_positive j) as [d|] eqn:Hd.
  { apply positive_spec in Hd as (? & -> & ->). rewrite !Z.quot_div_nonneg by done. by apply holds_floor. }
  destruct Hi as [_ _ Ha], Hj as [?? Hb]. split; [signs; intros; apply Z.quot_pos; intuition lia..|].
  intros r (p & q & Hp%Ha & Hq%Hb & Hr)%both_some. destruct (is_agreed q) eqn:?, (is_within_step _ _ _ _) eqn:Hwithin; simplify_eq/=.
  apply agreed_spec in Hq as [<- ?%divisor_spec]; [|done].
  assert (Hquot : ∀ a, 0 ≤ a → a `quot` b1 = Z.sgn b1 * (a / Z.abs b1)).
  { intros a ?. rewrite Z.quot_div, (Z.abs_eq a) by done. destruct (decide (a = 0)) as [->|]; [rewrite Z.div_0_l | rewrite (Z.sgn_pos a)]; lia. }
  rewrite !Hquot, (same_floor _ _ _ _ _ Hwithin Hp); [apply follows_agreed | lia | by apply Z.divide_abs_r | done..].
Qed.

End operands.

Lemma holds_remainder i j a1 a2 b1 b2 :
  holds i a1 a2 → holds j b1 b2 → 0 ≤ a1 → 0 ≤ a2 → b1 ≠ 0 → b2 ≠ 0 → holds (remainder_of W n i j) (a1 `rem` b1) (a2 `rem` b2).
Proof.
  intros Hi Hj ????. split; cbn [remainder_of magnitude_of pattern_of].
  1-2: destruct (as_positive j) as [d|] eqn:Hd; [|by apply Z.rem_nonneg];
    destruct (positive_spec _ _ _ Hj _ Hd) as (? & -> & ->); apply sized_at_most;
    pose proof (Z.rem_bound_pos a1 d); pose proof (Z.rem_bound_pos a2 d); lia.
  destruct (is_uniform _); [|done]. rewrite !Z.rem_eq, (Z.mul_comm b1), (Z.mul_comm b2) by done.
  apply holds_difference, holds_product; auto using holds_quotient.
Qed.

Lemma wrap_in_range τ z : least τ ≤ z < least τ + modulus τ → wrap τ z = z.
Proof. unfold wrap. by intros ->%in_range_spec. Qed.

Lemma holds_wrapped τ i z1 z2 : is_integer τ = true → holds i z1 z2 → holds (wrapped W n i) (wrap τ z1) (wrap τ z2).
Proof.
  intros Hτ Hi. assert (Hmoved : holds (Integer AnySize ((λ p, up_to p largest) <$> only_if (λ p, is_within_step W n p largest) (pattern_of i)))
                                   (wrap τ z1) (wrap τ z2)).
  { split; [done..|]. intros ? (p & [Hp%Hi Hwithin]%only_if_some & ->)%fmap_Some.
    assert (0 < modulus τ ∧ (largest | modulus τ) ∧ (largest | least τ)) as (? & ? & ?).
    { destruct τ; try done; (split; [done|]); split; by apply Z.mod_divide. }
    rewrite !wrap_spec, !Z.mod_eq, <-(same_quotient _ _ _ _ _ _ Hwithin Hp) by (done || lia).
    eapply near_equal; [apply (follows_moved p largest z1 z2 (modulus τ * - ((z1 - least τ) / modulus τ))); auto using Z.divide_mul_l | lia..]. }
  unfold wrapped. pose proof Hi as [?? _]. destruct (magnitude_of i); try done.
  rewrite !wrap_in_range; [done|..]; destruct τ; try done; simpl in *; unfold i32_min, i32_max in *; lia.
Qed.

Lemma holds_fitted τ i z1 z2 r1 r2 :
  is_integer τ = true → fit τ z1 = inr r1 → fit τ z2 = inr r2 → holds i z1 z2 → holds (fitted W n τ i) r1 r2.
Proof. unfold fit, fitted, is_signed. intros. repeat case_match; simplify_eq/=; auto using holds_wrapped. Qed.

Lemma fit_exact τ z r : fit τ z = inr r → (least τ = 0 → 0 ≤ z < modulus τ) → r = z.
Proof.
  unfold fit. destruct (Z.eqb_spec (least τ) 0); [|by case_match; intros; simplify_eq]. intros [= <-] ?. apply wrap_in_range. lia.
Qed.

Lemma holds_truth b (x y : bool) : (b = true → x = y) → holds (truth_of b) (Z.b2z x) (Z.b2z y).
Proof. intros Hb. split; [done..|]. destruct b; [|done]. intros ? [= <-]. rewrite Hb by done. apply follows_agreed. Qed.

Lemma holds_unary f τ i a1 a2 r1 r2 :
  is_integer τ = true → is_Some (result_type f [τ]) → in_range τ a1 = true → in_range τ a2 = true → holds i a1 a2 →
  unary f τ a1 = inr r1 → unary f τ a2 = inr r2 → holds (prim_integer W n f τ i i) r1 r2.
Proof.
  intros Hτ [? Hf] ?%in_range_spec ?%in_range_spec Hi H1 H2. destruct f; try apply holds_nothing; try done; cbn [prim_integer unary] in *.
  - eapply holds_fitted; [done..|]. rewrite <-(Z.sub_0_l a1), <-(Z.sub_0_l a2). auto using holds_difference, holds_constant.
  - eapply holds_fitted; [done..|]. replace (Z.lnot a1) with (-1 - a1) by (unfold Z.lnot; lia).
    replace (Z.lnot a2) with (-1 - a2) by (unfold Z.lnot; lia). auto using holds_difference, holds_constant.
  - simplify_eq. destruct (is_integer to) eqn:Hto; [|apply holds_nothing]. destruct (_ && _) eqn:Hfits; [|by apply holds_wrapped].
    apply andb_true_iff in Hfits as [?%Z.leb_le Hsign%orb_true_iff].
    assert (least to ≤ a1 ∧ least to ≤ a2); [|by rewrite !wrap_in_range by lia].
    destruct Hsign as [Hnatural|].
    + destruct Hi as [?%natural_spec ?%natural_spec _]; [|done..]. destruct to; simpl; unfold i32_min; lia.
    + destruct τ, to; try done; simpl in *; unfold i32_min in *; lia.
Qed.

Lemma power_spec j d τ b1 b2 :
  is_integer τ = true → holds j b1 b2 → as_power j = Some d → ∃ c, 0 ≤ c ∧ d = 2 ^ c ∧ b1 `mod` width τ = c ∧ b2 `mod` width τ = c.
Proof.
  intros ? Hj (c & Hc & ?)%bind_Some. case_decide; simplify_eq. destruct (as_constant_spec _ _ _ _ Hc Hj) as [-> ->].
  exists c. rewrite Z.mod_small; [lia|]. destruct τ; try done; simpl; lia.
Qed.

Lemma holds_binary f τ σ i j a1 a2 b1 b2 r1 r2 :
  is_integer τ = true → is_Some (result_type f [τ; σ]) →
  in_range τ a1 = true → in_range τ a2 = true → in_range σ b1 = true → in_range σ b2 = true → holds i a1 a2 → holds j b1 b2 →
  binary f τ a1 b1 = inr r1 → binary f τ a2 b2 = inr r2 → holds (prim_integer W n f τ i j) r1 r2.
Proof.
  intros Hτ [? Hf] ?%in_range_spec ?%in_range_spec ?%in_range_spec ?%in_range_spec Hi Hj H1 H2.
  assert (Hsame : f = Div → σ = τ) by (intros ->; simpl in Hf; case_bool_decide; by simplify_eq).
  assert (Hnatural : is_natural i = true → 0 ≤ a1 ∧ 0 ≤ a2) by (destruct Hi; eauto using natural_spec).
  destruct f as [| | | | | | | | | | | | | | | | | |[]| | | | | | | | | | | | | | |]; try apply holds_nothing; try done; clear Hf;
    cbn [prim_integer binary] in *.
  1-3: eapply holds_fitted; eauto using holds_sum, holds_difference, holds_product.
  1-2: destruct (is_natural i); [destruct Hnatural; [done|] | apply holds_nothing]; destruct (Z.eqb_spec b1 0), (Z.eqb_spec b2 0); try done.
  { rewrite Hsame in * by done. assert (∀ a b, 0 ≤ a → 0 < b → 0 ≤ a `quot` b ≤ a) as Hle.
    { clear. intros a b ??. split; [by apply Z.quot_pos | apply Z.quot_le_upper_bound; nia]. }
    apply fit_exact in H1 as ->, H2 as ->; [by apply holds_quotient | pose proof (Hle a2 b2); lia | pose proof (Hle a1 b1); lia]. }
  { assert (∀ a b, 0 ≤ a → b ≠ 0 → 0 ≤ a `rem` b ≤ a) as Hle.
    { intros a b ??. split; [by apply Z.rem_nonneg|]. rewrite <-Z.rem_abs_r by done. apply Z.rem_le; lia. }
    destruct (fit τ (a1 `quot` b1)), (fit τ (a2 `quot` b2)); try done.
    apply fit_exact in H1 as ->, H2 as ->; [by apply holds_remainder | pose proof (Hle a2 b2); lia | pose proof (Hle a1 b1); lia]. }
  all: simplify_eq.
  - by apply (holds_bitwise _ _ _ _ _ _ Hi Hj BitAnd).
  - by apply (holds_bitwise _ _ _ _ _ _ Hi Hj BitOr).
  - by apply (holds_bitwise _ _ _ _ _ _ Hi Hj BitXor).
  - destruct (as_power j) eqn:Hd; [|apply holds_nothing]. destruct (power_spec _ _ _ _ _ Hτ Hj Hd) as (c & ? & -> & -> & ->).
    rewrite !Z.shiftl_mul_pow2 by done. simpl. auto using holds_wrapped, holds_product, holds_constant.
  - destruct (as_power j) eqn:Hd; [|apply holds_nothing]. destruct (power_spec _ _ _ _ _ Hτ Hj Hd) as (c & ? & -> & Hc1 & Hc2).
    rewrite Hc1 in H1. rewrite Hc2 in H2. rewrite Z.shiftr_div_pow2 in H1, H2 by done. assert (Hpower : 0 < 2 ^ c) by (by apply Z.pow_pos_nonneg).
    assert (∀ a, 0 ≤ a → 0 ≤ a / 2 ^ c ≤ a) as Hle.
    { clear -Hpower. intros. split; [by apply Z.div_pos | apply Z.div_le_upper_bound; nia]. }
    apply fit_exact in H1 as ->, H2 as ->; [by apply holds_floor | pose proof (Hle a2); lia | pose proof (Hle a1); lia].
  - apply holds_truth. intros Hgap. apply (uniform_spec _ (a1 - b1) (a2 - b2)) in Hgap; [lia | by apply holds_difference].
  - apply holds_truth. intros Hgap. apply (uniform_spec _ (a1 - b1) (a2 - b2)) in Hgap; [lia | by apply holds_difference].
  - apply holds_truth. intros ?%(ordered_spec _ _ _ _ _ _ Hi Hj). lia.
  - apply holds_truth. intros ?%(ordered_spec _ _ _ _ _ _ Hj Hi). lia.
  - apply holds_truth. intros ?%(ordered_spec _ _ _ _ _ _ Hj Hi). lia.
  - apply holds_truth. intros ?%(ordered_spec _ _ _ _ _ _ Hi Hj). lia.
  - split; [destruct Hi, Hj; signs; intuition lia.. | intros ?; apply follows_either; done || lia].
  - split; [destruct Hi, Hj; signs; intuition lia.. | intros ?; apply follows_either; done || lia].
Qed.

End patterns.
