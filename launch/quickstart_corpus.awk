# Prints `count` different pairs of an English and a German sentence, with a tab between them.
# German puts the date before the object, the verb last, and the units before the tens.

function pick(n) { return 1 + int(rand() * n) }

function english_number(n) {
  if (n < 20) return small_en[n]
  return tens_en[int(n / 10) - 1] (n % 10 ? " " small_en[n % 10] : "")
}

function german_number(n) {
  if (n < 20) return small_de[n]
  return (n % 10 ? small_de[n % 10] "und" : "") tens_de[int(n / 10) - 1]
}

function english_day(n) {
  if (n <= 20) return days_en[n]
  return "twenty " days_en[n - 20]
}

function german_day(n) {
  if (n == 1) return "ersten"
  if (n == 3) return "dritten"
  if (n == 7) return "siebten"
  if (n == 8) return "achten"
  return german_number(n) (n < 20 ? "ten" : "sten")
}

BEGIN {
  split("one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen " \
        "seventeen eighteen nineteen", small_en)
  split("ein zwei drei vier fünf sechs sieben acht neun zehn elf zwölf dreizehn vierzehn fünfzehn sechzehn " \
        "siebzehn achtzehn neunzehn", small_de)
  split("twenty thirty forty fifty sixty seventy eighty ninety", tens_en)
  split("zwanzig dreißig vierzig fünfzig sechzig siebzig achtzig neunzig", tens_de)
  split("first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth " \
        "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth", days_en)
  split("January February March April May June July August September October November December", months_en)
  split("Januar Februar März April Mai Juni Juli August September Oktober November Dezember", months_de)
  subjects = split("I will,We will,She will,He must,They want to,We can", subjects_en, ",")
  split("Ich werde,Wir werden,Sie wird,Er muss,Sie wollen,Wir können", subjects_de, ",")
  verbs = split("buy sell count paint order deliver", verbs_en)
  split("kaufen verkaufen zählen malen bestellen liefern", verbs_de)
  things = split("books apples chairs lamps boats baskets", things_en)
  split("Bücher Äpfel Stühle Lampen Boote Körbe", things_de)

  srand(1)
  while (count > 0) {
    subject = pick(subjects); verb = pick(verbs); thing = pick(things)
    amount = 1 + pick(98); day = pick(28); month = pick(12)
    english = sprintf("%s %s %s %s on %s %s.", subjects_en[subject], verbs_en[verb], english_number(amount),
                      things_en[thing], months_en[month], english_day(day))
    if (seen[english]++) continue
    printf "%s\t%s am %s %s %s %s %s.\n", english, subjects_de[subject], german_day(day), months_de[month],
           german_number(amount), things_de[thing], verbs_de[verb]
    count--
  }
}
